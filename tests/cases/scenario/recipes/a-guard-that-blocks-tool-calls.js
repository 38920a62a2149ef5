export function apply(ctx) {
  ctx.on('tools/pre-execute', (call, next) => (call.name === 'write' ? { kind: 'deny', reason: 'This project is read-only.' } : next()))
}
