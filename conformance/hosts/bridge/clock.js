// Shared by the host and the page, so that both agree on what "today" is.

/** Freeze `Date`. Returns a function that sets its time. */
export function pinClock() {
  let now = Date.now()
  // Each call adds 0.1 microseconds, so that a loop that polls the clock still terminates.
  let readCount = 0
  const readTime = () => now + Math.floor(readCount++ / 10000)
  Date.now = readTime
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, subclass) => Reflect.construct(target, args.length ? args : [readTime()], subclass),
    apply: (Target) => new Target(readTime()).toString(),
  })
  Date.prototype.constructor = Date
  return (time) => {
    now = time
    readCount = 0
  }
}
