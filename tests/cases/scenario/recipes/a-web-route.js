export const inject = ['webServer']

export function apply(ctx) {
  let turns = 0
  ctx.on('session/event', (_session, { type }) => void (type === 'turn/end' && turns++))
  ctx.effect(() => ctx.webServer.register({
    kind: 'exact',
    path: '/turns',
    handler: (request, response) => response.writeHead(request.method === 'GET' ? 200 : 405).end(JSON.stringify({ turns })),
  }))
}
