// Measurements of one surface, and DOM changes before a screenshot.
import { getBox, getSurfaceNodes } from './surfaces.js'

const AXE_TAGS = ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa']
const OVERFLOW_TOLERANCE_PX = 2
const getSurfaceElements = (surface) => (getSurfaceNodes(surface) ?? []).filter((node) => node instanceof Element)

export function describeElement(element) {
  const text = element.textContent.trim().replace(/\s+/g, ' ').slice(0, 40)
  const name = element.id ? `#${element.id}` : element.classList.length ? `.${element.classList[0]}` : ''
  return `<${element.localName}${name}>${element.localName === 'style' || !text ? '' : ` "${text}"`}`
}

function getOverflowPixels(element) {
  const style = getComputedStyle(element)
  const box = element.getBoundingClientRect()
  // Hidden labels for screen readers are one pixel wide, and an ellipsis is intended truncation.
  if (box.width <= 1 || style.textOverflow === 'ellipsis' || /auto|scroll/.test(style.overflowX)) return 0
  const hasText = [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())
  const textOverflow = hasText && element.clientWidth ? element.scrollWidth - element.clientWidth : 0
  if (style.position === 'fixed' || style.position === 'absolute') return textOverflow
  let container = element.parentElement
  while (container && getComputedStyle(container).overflowX === 'visible') container = container.parentElement
  const containerStyle = container && getComputedStyle(container)
  const isPluginContainer = container?.closest('[data-conformance-surface]')
  if (isPluginContainer || containerStyle?.textOverflow === 'ellipsis') return textOverflow
  return Math.max(textOverflow, Math.round(box.right - (container?.getBoundingClientRect().right ?? innerWidth)))
}

/** Returns the outermost elements that are wider than their container. */
export function findOverflows(surface) {
  const visit = (element) => {
    const isRendered = element.checkVisibility({ opacityProperty: true }) || getComputedStyle(element).display === 'contents'
    if (!(element instanceof HTMLElement) || !isRendered) return []
    const pixels = getOverflowPixels(element)
    return pixels > OVERFLOW_TOLERANCE_PX ? [{ element: describeElement(element), pixels }] : [...element.children].flatMap(visit)
  }
  return getSurfaceElements(surface).flatMap(visit)
}

export async function findViolations(surface) {
  const include = getSurfaceElements(surface)
  if (!include.length) return []
  const { violations, incomplete } = await window.axe.run(
    { include },
    { runOnly: AXE_TAGS, resultTypes: ['violations', 'incomplete'], iframes: false, preload: false, selectors: false, elementRef: true },
  )
  // Axe takes text in the colour of its background to be hidden on purpose.
  const unreadable = incomplete
    .filter(({ id }) => id === 'color-contrast')
    .map((rule) => ({ ...rule, help: 'Text is invisible: it has the colour of its background', nodes: rule.nodes.filter(({ any }) => any[0]?.data?.messageKey === 'equalRatio') }))
  const isNative = ({ element, any }) => any[0]?.data?.contrastRatio >= 1.5 && usesThemeColor(element)
  return [...violations, ...unreadable].flatMap(({ id, help, impact, nodes }) => {
    const pluginNodes = id === 'color-contrast' ? nodes.filter((node) => !isNative(node)) : nodes
    return pluginNodes.length ? [{ rule: id, help, impact: impact ?? 'serious', elements: pluginNodes.map(({ element }) => describeElement(element)) }] : []
  })
}

// Some of the host's own text colours are low in contrast. A plugin that uses them only looks native.
function usesThemeColor(element) {
  const probe = document.createElement('span')
  document.body.append(probe)
  const isThemeColor = [...document.body.computedStyleMap().keys()]
    .filter((name) => /^--dsw-alias-(label|state|brand)/.test(name))
    .some((name) => {
      probe.style.color = `var(${name})`
      return getComputedStyle(probe).color === getComputedStyle(element).color
    })
  probe.remove()
  return isThemeColor
}

/** How many more pixels of height the window needs to show the whole surface without scrolling. */
export function getHiddenHeight(surface) {
  const scrollers = new Set()
  for (const root of getSurfaceElements(surface)) {
    for (let element = root; element; element = element.parentElement) scrollers.add(element)
    for (const element of root.querySelectorAll('*')) if (element.clientHeight > innerHeight / 2) scrollers.add(element)
  }
  const hidden = [...scrollers].filter((element) => /auto|scroll/.test(getComputedStyle(element).overflowY))
  // The host clips a page that is taller than the window and has no scroll container of its own.
  const overhangs = getSurfaceElements(surface).map((root) => Math.ceil(root.getBoundingClientRect().bottom - innerHeight))
  return Math.max(0, ...overhangs, ...hidden.map((element) => element.scrollHeight - element.clientHeight))
}

export function scrollToSurface(surface) {
  const [element] = getSurfaceElements(surface)
  const box = element && getBox(element)
  if (!box) return
  const topElement = document.elementFromPoint((box.left + box.right) / 2, (box.top + box.bottom) / 2)
  if (box.top < 0 || box.bottom > innerHeight || !element.contains(topElement)) {
    element.scrollIntoView({ block: box.bottom - box.top > innerHeight / 2 ? 'start' : 'center', behavior: 'instant' })
  }
}

/** Applies each [from, to] of `replacements` to all text of the page, and hides the elements of `maskSelectors`. */
export function replaceText(replacements, maskSelectors) {
  for (const element of maskSelectors.flatMap((selector) => [...document.querySelectorAll(selector)])) element.style.visibility = 'hidden'
  const applyReplacements = (text) => replacements.reduce((result, [from, to]) => result.replaceAll(from, to), text)
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)
  while (walker.nextNode()) {
    const text = applyReplacements(walker.currentNode.data)
    if (text !== walker.currentNode.data) walker.currentNode.data = text
  }
  for (const field of document.querySelectorAll('input:not([type=file]), textarea')) {
    if (applyReplacements(field.value) !== field.value) field.value = applyReplacements(field.value)
    if (applyReplacements(field.placeholder) !== field.placeholder) field.placeholder = applyReplacements(field.placeholder)
  }
}

/** The class names that the host's build generated, which change with each release. */
export function getGeneratedClassNames(packages) {
  const sheets = [...document.querySelectorAll('style[data-plugin^="@deepseek-ai/"]')]
  const css = sheets.filter((sheet) => !packages.includes(sheet.dataset.plugin)).map((sheet) => sheet.textContent)
  return new Set(css.join('').match(/(?<=\.)[\w-]{6,7}_[a-zA-Z]\w+/g))
}
