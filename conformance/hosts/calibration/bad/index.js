// Throws on load or in every turn. The host prints neither error.
export const inject = ['systemPrompt']

function fail() {
  throw new Error('The calibration plugin broke on purpose.')
}

export function apply(ctx, config) {
  if (config?.failToLoad) fail()
  ctx.systemPrompt.section({ name: 'calibration', order: 700, text: fail })
}
