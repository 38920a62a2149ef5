import { pad } from 'pad'
import { formatTotal, neverCalled } from './format'

export function apply(ctx: any): void {
  ctx.on('tiny/never', neverCalled)
  formatTotal(pad('1'))
}
