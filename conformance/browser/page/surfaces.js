// Lists the plugin's surfaces, and finds the DOM nodes of each.
import { listAttachedElements } from './activity.js'
import { client, getService } from './client.js'
import { describeError } from './source.js'

const HOST_COMPONENT = 5
const HOST_TEXT = 6
const PORTAL = 4
const SURFACE_ATTRIBUTE = 'data-conformance-surface'

export function listDeclaredSlots(nodes = getService('slots').snapshot()) {
  return nodes.flatMap((node) => [...(node.type === 'slot' ? [node.name] : []), ...listDeclaredSlots(node.children)])
}

const getEntryKey = (entry) => String(entry.options.id ?? entry.options.key ?? '')
export const getSurfaceName = (slot, entry) => [slot, getEntryKey(entry)].filter(Boolean).join('/')

function evaluateLabel(label) {
  try {
    const text = typeof label === 'function' ? label() : label
    return { label: typeof text === 'string' ? text : '' }
  } catch (error) {
    return { labelError: describeError(error) }
  }
}

const listPluginEntries = (slot) => getService('slots').entries(slot).filter((entry) => client.entries.has(entry))

function listPluginCommands() {
  const { contributions = [], decorations = [] } = getService('commandUi')?.live ?? {}
  return [...contributions.values(), ...decorations.values()].filter((command) => client.commands.has(command))
}

const listBodyElements = () =>
  listAttachedElements().map(({ element }) => element).filter((element) => [document.body, document.documentElement].includes(element.parentNode))

export function listSurfaces() {
  if (!client.root || !getService('slots')) return []
  const inSlots = listDeclaredSlots().flatMap((slot) =>
    listPluginEntries(slot).map((entry) => ({
      slot,
      key: getEntryKey(entry),
      declaredSlots: Object.keys(entry.children ?? {}),
      ...evaluateLabel(entry.options.label),
    })),
  )
  const popups = listPluginCommands().filter(({ ui }) => ui?.kind !== 'action')
  return [
    ...inSlots,
    ...popups.map(({ name, label }) => ({ slot: 'command', key: name, ...evaluateLabel(label) })),
    ...(listBodyElements().some(getBox) ? [{ slot: 'body', key: '' }] : []),
  ]
}

function* iterateFibers(fiber) {
  const stack = [fiber]
  while (stack.length) {
    const next = stack.pop()
    yield next
    if (next !== fiber && next.sibling) stack.push(next.sibling)
    if (next.child) stack.push(next.child)
  }
}

function listTopNodes(fiber) {
  const nodes = []
  for (let child = fiber.child; child; child = child.sibling) {
    if (child.tag === HOST_COMPONENT || child.tag === HOST_TEXT) nodes.push(child.stateNode)
    else nodes.push(...listTopNodes(child))
  }
  return nodes
}

function listFiberNodes(fiber) {
  const portals = [...iterateFibers(fiber)].filter(({ tag }) => tag === PORTAL)
  return [...new Set([fiber, ...portals].flatMap(listTopNodes))]
}

/** The DOM nodes of each mounted slot entry whose props satisfy `predicate`. */
function listMountedNodes(predicate) {
  const container = document.querySelector('[data-slot=root]')?.parentElement ?? {}
  const root = container[Object.keys(container).find((key) => key.startsWith('__reactContainer$'))]
  if (!root) return []
  return [...iterateFibers(root.stateNode.current)]
    .filter(({ memoizedProps: props }) => props?.entry && props.slotKey && !props.anchor && predicate(props))
    .map(listFiberNodes)
}

export function getUnionBox(boxes) {
  const present = boxes.filter(Boolean)
  if (!present.length) return null
  const getMin = (side) => Math.min(...present.map((box) => box[side]))
  const getMax = (side) => Math.max(...present.map((box) => box[side]))
  return { left: getMin('left'), top: getMin('top'), right: getMax('right'), bottom: getMax('bottom') }
}

/** The rectangle that a node paints, or null if it shows nothing. */
export function getBox(node) {
  let rect
  if (node instanceof Element) {
    const { display, visibility } = getComputedStyle(node)
    if (display === 'none') return null
    rect = node.getBoundingClientRect()
    if (!rect.width || !rect.height || visibility === 'hidden') return getUnionBox([...node.childNodes].map(getBox))
  } else {
    if (!node.parentElement || getComputedStyle(node.parentElement).visibility === 'hidden') return null
    const range = document.createRange()
    range.selectNode(node)
    rect = range.getBoundingClientRect()
  }
  return rect.width && rect.height ? getUnionBox([rect]) : null
}

/** The nodes of a surface, [] if it is mounted but shows nothing, or null if it is not mounted. */
export function getSurfaceNodes({ slot, key }) {
  if (slot === 'body') return listBodyElements().filter(getBox)
  const isPopup = slot === 'command'
  const matches = listMountedNodes(({ slotKey, entry }) =>
    isPopup ? entry.options.id === 'command-popup' : slotKey === slot && getEntryKey(entry) === key && client.entries.has(entry),
  )
  const visible = matches.map((nodes) => nodes.filter(getBox)).filter((nodes) => nodes.length)
  if (!visible.length) return matches.length && !isPopup ? [] : null
  // Of many rows or messages, the selected row or the latest message represents all.
  const nodes = visible.find(([node]) => node.parentElement.closest('[role=treeitem][aria-selected=true]')) ?? visible.at(-1)
  // The entry draws only the icon; the host adds the row and its label.
  return slot === 'sidebar.panellist' ? [nodes[0].parentElement.closest('button') ?? nodes[0]] : nodes
}

/** Marks the surface's elements so that selectors can find them, and returns its box and nodes. */
export function markSurface(surface) {
  for (const element of document.querySelectorAll(`[${SURFACE_ATTRIBUTE}]`)) element.removeAttribute(SURFACE_ATTRIBUTE)
  const nodes = getSurfaceNodes(surface)
  if (!nodes) return null
  const elements = nodes.filter((node) => node instanceof Element)
  elements.forEach((element, index) => element.setAttribute(SURFACE_ATTRIBUTE, index))
  return {
    box: getUnionBox(nodes.map(getBox)),
    nodes: nodes.map((node) => (node instanceof Element ? { selector: `[${SURFACE_ATTRIBUTE}="${elements.indexOf(node)}"]` } : { text: node.data })),
  }
}
