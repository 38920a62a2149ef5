export const inject = ['tools']

export function apply(ctx, config) {
  ctx.tools.register({
    name: 'forecast',
    description: "Today's sky over a city.",
    parameters: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] },
    output: { schema: { type: 'string' }, render: (_values, text) => [{ type: 'text', text }] },
    async execute({ city }, { signal }) {
      const headers = { 'x-key': process.env.WEATHER_KEY }
      const response = await fetch(`${config.endpoint}/today?${new URLSearchParams({ city })}`, { headers, signal })
      if (!response.ok) throw new Error(`status ${response.status}`)
      return (await response.json()).sky
    },
  })
}
