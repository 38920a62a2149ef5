// The host serves many clients joined into one script. This finds the plugin's lines in it.
import { isNetworkError } from './network.js'
import { options } from './options.js'

const fetchUnobserved = window.fetch.bind(window)
const spans = []
export const sources = {}

const fetchText = async (url) => (await fetchUnobserved(url)).text()

export async function mapSources() {
  const { entries, batches } = window.__DSH_BOOT__
  for (const { id, url } of entries.filter((entry) => options.packages.includes(entry.id))) {
    const batchUrl = batches.find((candidate) => candidate.entries.includes(id)).url
    const [singleSource, batchSource] = await Promise.all([fetchText(url), fetchText(batchUrl)])
    sources[id] = singleSource.slice(0, singleSource.lastIndexOf(';\n//# sourceMappingURL='))
    let firstLine = 1
    const start = batchSource.indexOf(sources[id])
    for (let offset = batchSource.indexOf('\n'); offset >= 0 && offset < start; offset = batchSource.indexOf('\n', offset + 1)) firstLine++
    const lineCount = sources[id].split('\n').length
    spans.push({ id, url: new URL(batchUrl, document.baseURI).href, firstLine, lineCount, start })
    spans.push({ id, url: new URL(url, document.baseURI).href, firstLine: 1, lineCount, start: 0 })
  }
}

/** For the URL of each script that contains the client `id`, the offset at which that client begins. */
export const getScriptOffsets = (id) => Object.fromEntries(spans.filter((span) => span.id === id && span.start >= 0).map(({ url, start }) => [url, start]))

function getFrameLocation(frame) {
  const [, url, number] = /(https?:\/\/\S+):(\d+):\d+\)?$/.exec(frame) ?? []
  if (!url) return null
  const line = Number(number)
  const span = spans.find((s) => s.url === url && line >= s.firstLine && line < s.firstLine + s.lineCount)
  if (span) return { package: span.id, line: line - span.firstLine + 1 }
  const owner = options.packages.find((id) => url.includes(`/plugins/${id}/`))
  return owner ? { package: owner, line, chunk: new URL(url).pathname.split('/').pop() } : null
}

const listFrames = (stack) => String(stack ?? '').split('\n').filter((line) => /https?:\/\/\S+:\d+:\d+/.test(line))

/** The innermost location in the plugin's code on a stack, or null. */
export const findPluginLocation = (stack) => listFrames(stack).map(getFrameLocation).find(Boolean) ?? null

/** The location of the direct caller, if that is the plugin. */
export const getCallerLocation = (stack) => getFrameLocation(listFrames(stack)[0] ?? '')

export function describeError(error, stack = error?.stack) {
  let message
  try {
    message = error instanceof Error || typeof error !== 'object' ? String(error) : JSON.stringify(error)
  } catch {
    message = 'a value that cannot be printed'
  }
  return { message: String(message).slice(0, 1000), location: findPluginLocation(stack), isNetworkError: isNetworkError(error), hasStack: listFrames(stack).length > 0 }
}
