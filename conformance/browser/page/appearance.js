// Measures the colors of text, and how much of each part of the host's page the pointer reaches.
import { isOnTop, listPluginRoots } from './controls.js'
import { describeElement } from './inspection.js'

const SAMPLES_PER_COLOR_PAIR = 3
const GRID_SIZE = 5
const TEXT_FIELD_SELECTOR = 'textarea, select, input:is([type=text], [type=number], [type=search], [type=url], [type=email], :not([type]))'

const colorContext = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true })
let sampledNodes = []

/** Paints CSS colors over each other, whatever their color space, and returns [red, green, blue]. */
function blendColors(colors) {
  for (const color of colors) {
    colorContext.fillStyle = color
    colorContext.fillRect(0, 0, 1, 1)
  }
  return [...colorContext.getImageData(0, 0, 1, 1).data.slice(0, 3)]
}

function listBackgrounds(element) {
  if (!element) return ['white']
  const { backgroundColor } = getComputedStyle(element)
  return backgroundColor === 'rgba(0, 0, 0, 0)' ? listBackgrounds(element.parentElement) : [...listBackgrounds(element.parentElement), backgroundColor]
}

function* iterateTextNodes(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT)
  while (walker.nextNode()) if (/[\p{L}\p{N}]/u.test(walker.currentNode.data) && !walker.currentNode.parentElement.closest('textarea, select')) yield walker.currentNode
  yield* [root, ...root.querySelectorAll(TEXT_FIELD_SELECTOR)].filter((field) => field.matches(TEXT_FIELD_SELECTOR) && field.value)
}

/** For each pair of text and background color in `surface`, or else in the page, its first few texts. */
export function listTextSamples(surface) {
  const samplesByColors = new Map()
  sampledNodes = []
  for (const node of (surface ? listPluginRoots(surface) : [document.body]).flatMap((root) => [...iterateTextNodes(root)])) {
    const element = node instanceof Element ? node : node.parentElement
    if (!(element instanceof HTMLElement) || !element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) continue
    const color = getComputedStyle(element).webkitTextFillColor
    if (/^rgba\(.*, 0\)$/.test(color) || element.closest(':disabled, [aria-disabled=true], [aria-hidden=true], [inert]')) continue
    const backgrounds = listBackgrounds(element)
    const key = String([...backgrounds, color])
    const samples = samplesByColors.get(key) ?? samplesByColors.set(key, []).get(key)
    if (samples.length >= SAMPLES_PER_COLOR_PAIR) continue
    const text = (node.value ?? node.data).trim().slice(0, 40)
    samples.push({ index: sampledNodes.push(node) - 1, text, color: blendColors([...backgrounds, color]), background: blendColors(backgrounds) })
  }
  return [...samplesByColors.values()].flat()
}

/** Scrolls to a sample of the last list. Returns the box of its first line, or null if something covers it. */
export function revealTextSample(index) {
  const node = sampledNodes[index]
  const element = node instanceof Element ? node : node.parentElement
  if (!element?.isConnected) return null
  element.scrollIntoView({ block: 'center', inline: 'nearest', behavior: 'instant' })
  const range = document.createRange()
  range.selectNode(node)
  const [rect] = range.getClientRects()
  if (!rect || element.getBoundingClientRect().width <= 1 || !isOnTop(element, rect)) return null
  // The border and the arrow of a field are not its text.
  const [insetX, insetY] = node === element ? [6, Math.min(rect.height / 4, 8)] : [0, rect.height / 5]
  return { left: rect.left + insetX, top: rect.top + insetY, right: node === element ? rect.left + rect.width / 2 : rect.right, bottom: rect.bottom - insetY }
}

/** Returns null if nothing matches `selector`. */
export function measureHostPart(selector) {
  let element = [...document.querySelectorAll(selector)].at(-1)
  while (element && getComputedStyle(element).display === 'contents') element = element.firstElementChild
  if (!element) return null
  const rect = element.getBoundingClientRect()
  const [left, top] = [Math.max(rect.left, 0), Math.max(rect.top, 0)]
  const [width, height] = [Math.max(Math.min(rect.right, innerWidth) - left, 0), Math.max(Math.min(rect.bottom, innerHeight) - top, 0)]
  const offsets = Array.from({ length: GRID_SIZE }, (_, index) => (index + 0.5) / GRID_SIZE)
  const topElements = offsets.flatMap((x) => offsets.map((y) => document.elementFromPoint(left + x * width, top + y * height)))
  const cover = topElements.find((topElement) => topElement && !element.contains(topElement) && !topElement.contains(element))
  const reachableShare = topElements.filter((topElement) => element.contains(topElement)).length / topElements.length
  return { width, height, reachableShare, cover: cover ? describeElement(cover) : '', coverHasButton: Boolean(cover) && hasReachableButton(cover, element) }
}

/** Whether the largest element around `cover` that does not contain `part` has a button that the pointer reaches. */
function hasReachableButton(cover, part) {
  let overlay = cover
  while (!overlay.parentElement.contains(part)) overlay = overlay.parentElement
  return [...overlay.querySelectorAll('button:enabled, [role=button]')].some((button) => isOnTop(button))
}

export const isSidebarCollapsed = () => Boolean(document.querySelector('[data-sidebar-collapsed]'))
