// Enlarges the scroll containers that hide part of a surface, for the duration of a screenshot.
import { getBox, getSurfaceNodes, getUnionBox } from './surfaces.js'

const TOLERANCE_PX = 2
const VIEWPORT_MARGIN_PX = 48
const MAX_GROWTH_PX = 40000
const MAX_PROPAGATION_COUNT = 12 // a centred child overflows on both sides, so each pass removes only half
const AXES = [
  { size: 'width', start: 'left', end: 'right', overflow: 'overflowX', scroll: 'scrollWidth', client: 'clientWidth' },
  { size: 'height', start: 'top', end: 'bottom', overflow: 'overflowY', scroll: 'scrollHeight', client: 'clientHeight' },
]

const expandedElements = { width: new Set(), height: new Set() }
const restoreActions = []

const getOverflowSize = (element, axis) => element[axis.scroll] - element[axis.client]
const isRootElement = (element) => element === document.documentElement || element === document.body

function isScrollable(element, axis) {
  if (element[axis.client] === 0 || getOverflowSize(element, axis) <= TOLERANCE_PX) return false
  const allowsScrolling = (candidate) => !/hidden|clip/.test(getComputedStyle(candidate)[axis.overflow])
  if (element === document.documentElement) return allowsScrolling(element) && allowsScrolling(document.body)
  return /auto|scroll/.test(getComputedStyle(element)[axis.overflow]) && element.checkVisibility({ visibilityProperty: true })
}

/** The ancestors that can clip or scroll `element`, innermost first. */
function listContainers(element) {
  const { position } = getComputedStyle(element)
  const parent = position === 'fixed' ? null : (position === 'absolute' && element.offsetParent) || element.parentElement
  return parent ? [parent, ...listContainers(parent)] : []
}

function overrideStyle(element, property, value) {
  const { style } = element
  const original = [style.getPropertyValue(property), style.getPropertyPriority(property)]
  restoreActions.push(() => style.setProperty(property, ...original))
  style.setProperty(property, value, 'important')
}

// A minimum size takes precedence over `height`, `max-height` and `flex-shrink` alike.
function growElement(element, axis, pixels) {
  expandedElements[axis.size].add(element)
  if (isRootElement(element)) return // it grows with the viewport
  const size = parseFloat(getComputedStyle(element)[axis.size]) + pixels
  overrideStyle(element, 'transition', 'none')
  overrideStyle(element, `min-${axis.size}`, `${Math.min(size, MAX_GROWTH_PX)}px`)
}

/** Grows `scroller` to the size of its content, and each container by the overflow that this adds to it. */
function expandScroller(scroller, axis) {
  const containers = listContainers(scroller).filter((container) => !isRootElement(container))
  const originalSizes = containers.map((container) => getOverflowSize(container, axis))
  for (const element of [scroller, ...containers]) {
    const { scrollLeft: left, scrollTop: top } = element
    restoreActions.push(() => element.scrollTo({ left, top, behavior: 'instant' }))
  }
  growElement(scroller, axis, getOverflowSize(scroller, axis))
  containers.forEach((container, index) => {
    for (let count = 0; count < MAX_PROPAGATION_COUNT; count++) {
      const addedSize = getOverflowSize(container, axis) - originalSizes[index]
      if (addedSize <= 0) break
      growElement(container, axis, addedSize)
    }
  })
}

/** The box of `node`, extended by the content that overflows it visibly. */
function getContentBox(node) {
  const box = getBox(node)
  if (!box || !(node instanceof Element)) return box
  for (const axis of AXES.filter(({ overflow }) => getComputedStyle(node)[overflow] === 'visible')) {
    box[axis.end] = Math.max(box[axis.end], box[axis.start] + node[axis.scroll])
  }
  return box
}

/** How many pixels of `box` lie outside `container` along `axis`. The root elements stand for the viewport. */
function getClippedSize(box, container, axis) {
  const viewport = { left: 0, top: 0, right: innerWidth, bottom: innerHeight }
  const frame = isRootElement(container) ? viewport : container.getBoundingClientRect()
  return box ? Math.max(0, frame[axis.start] - box[axis.start]) + Math.max(0, box[axis.end] - frame[axis.end]) : 0
}

const listNodeContainers = (node) => (node instanceof Element ? listContainers(node) : [node.parentElement, ...listContainers(node.parentElement)])

/** Expands the scrollers in `node`, innermost first, then those around it that clip it. Returns whether there was one. */
function expandNode(node, axis) {
  const elements = node instanceof Element ? [node, ...node.querySelectorAll('*')].reverse() : []
  let hasExpanded = false
  for (const element of [...elements, ...listNodeContainers(node)]) {
    if (!isScrollable(element, axis)) continue
    if (!node.contains(element) && getClippedSize(getContentBox(node), element, axis) <= TOLERANCE_PX) continue
    expandScroller(element, axis)
    hasExpanded = true
  }
  return hasExpanded
}

/** How many pixels the viewport lacks along `axis` to contain `nodes` and the expanded elements. */
function getMissingSize(nodes, axis) {
  const elements = [...expandedElements[axis.size]]
  if (!elements.length) return 0
  const isClipping = (container) => getComputedStyle(container)[axis.overflow] !== 'visible'
  const elementSizes = elements.map((element) => getClippedSize(getBox(element), document.body, axis))
  const listClippingNodes = (node) => [document.body, ...listNodeContainers(node).filter(isClipping)]
  const nodeSizes = nodes.flatMap((node) => listClippingNodes(node).map((container) => getClippedSize(getContentBox(node), container, axis)))
  const missingSize = Math.max(...elementSizes, ...nodeSizes)
  return missingSize > TOLERANCE_PX ? Math.ceil(missingSize) + VIEWPORT_MARGIN_PX : 0
}

/** One pass. Call it again after resizing the viewport as it reports, until `isComplete`. */
export function expandSurface(surface) {
  const nodes = getSurfaceNodes(surface) ?? []
  const hasExpanded = AXES.flatMap((axis) => nodes.map((node) => expandNode(node, axis))).includes(true)
  const [missingWidth, missingHeight] = AXES.map((axis) => getMissingSize(nodes, axis))
  return {
    isComplete: !hasExpanded && !missingWidth && !missingHeight,
    width: innerWidth + missingWidth,
    height: innerHeight + missingHeight,
    box: getUnionBox(nodes.map(getContentBox)),
  }
}

/** Restores the sizes and scroll positions that `expandSurface` changed. */
export function restoreSurface() {
  for (const restore of restoreActions.splice(0).reverse()) restore()
  for (const elements of Object.values(expandedElements)) elements.clear()
}
