// Records the props that the component of a slot entry reads and does not get.
const IGNORED_NAMES = ['then', 'toJSON', 'key', 'ref', 'children', '$$typeof', 'className', 'style']

const readsBySurfaceName = new Map()

/** It is truthy, and so are its properties and the result of calling it. */
const standIn = new Proxy(() => {}, {
  get: (_target, name) => (name === Symbol.toPrimitive ? () => 'sample' : typeof name === 'symbol' || IGNORED_NAMES.includes(name) ? undefined : standIn),
  apply: () => standIn,
})

/** Returns a component that renders as `component` does. */
export function observeProps(surfaceName, component) {
  if (typeof component?.type === 'function') return { ...component, type: observeProps(surfaceName, component.type) } // React.memo
  if (typeof component !== 'function') return component
  const reads = readsBySurfaceName.get(surfaceName) ?? { given: new Set(), missing: new Set(), hasStandIns: false }
  readsBySurfaceName.set(surfaceName, reads)
  // Only failed lookups reach the prototype.
  const recorder = new Proxy({}, {
    get(target, name, receiver) {
      if (typeof name === 'symbol' || name in target || IGNORED_NAMES.includes(name)) return Reflect.get(target, name, receiver)
      reads.missing.add(name)
      return reads.hasStandIns ? standIn : undefined
    },
  })
  return new Proxy(component, {
    apply(target, self, args) {
      const names = Object.keys(args[0] ?? {})
      for (const name of names) reads.given.add(name)
      if (names.length) Reflect.setPrototypeOf(args[0], recorder)
      const element = Reflect.apply(target, self, args)
      const isForwarded = names.length && typeof element?.type === 'function' && names.every((name) => name in element.props)
      if (isForwarded) Reflect.setPrototypeOf(element.props, recorder)
      return element
    },
  })
}

export function getPropReads(surfaceName) {
  const { given = new Set(), missing = new Set() } = readsBySurfaceName.get(surfaceName) ?? {}
  return { given: [...given], missing: [...missing.difference(given)] }
}

/** From the next render on, the component gets a stand-in for each prop that it lacks. */
export const supplyStandIns = (surfaceName) => void (readsBySurfaceName.get(surfaceName).hasStandIns = true)
