// Runs the executable's version check on input.json, and exits before the launcher starts.
const fs = require('node:fs')
const { createRequire } = require('node:module')

// By then the executable has mounted its own files.
process.nextTick(() => {
  const { manifest, versions } = JSON.parse(fs.readFileSync('input.json', 'utf8'))
  const { evaluatePluginCompatibility } = createRequire(process.argv[1])('@deepseek-ai/dsh-app-boot')
  fs.writeSync(1, JSON.stringify(versions.filter((version) => !evaluatePluginCompatibility(manifest, {}, version))))
  process.exit(0)
})
