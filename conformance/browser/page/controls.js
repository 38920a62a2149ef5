// Lists the controls of a surface, with their names and states.
import { listAttachedElements } from './activity.js'
import { getBox, getSurfaceNodes } from './surfaces.js'

const CONTROL_ROLES = ['button', 'link', 'tab', 'switch', 'checkbox', 'radio', 'menuitem', 'menuitemradio', 'menuitemcheckbox', 'option', 'combobox', 'textbox', 'treeitem']
const FIELD_SELECTOR = 'input:not([type=hidden], [type=button], [type=submit], [type=reset], [type=image], [type=file]), textarea, select, [role=switch], [role=checkbox], [role=radio]'
const BUTTON_SELECTOR = 'button:not([role], [aria-haspopup]), [role=button], input[type=submit], input[type=button]'
const CONTROL_SELECTOR = `button, a[href], input:not([type=hidden]), textarea, select, summary, [contenteditable=true], ${CONTROL_ROLES.map((role) => `[role=${role}]`)}`
const ROLES_BY_INPUT_TYPE = { checkbox: 'checkbox', radio: 'radio', number: 'spinbutton', range: 'slider', search: 'searchbox', button: 'button', submit: 'button', reset: 'button', file: 'button', image: 'button' }
const ROLES_BY_TAG = { a: 'link', button: 'button', select: 'combobox', textarea: 'textbox' }
const CONTROL_ATTRIBUTE = 'data-conformance-control'

let listedControls = []

const collapseText = (text) => (text ?? '').replace(/\s+/g, ' ').trim()
const getOwnText = (element) => collapseText([...element.childNodes].filter((node) => !node.matches?.(FIELD_SELECTOR)).map((node) => node.innerText ?? node.textContent).join(' '))
const hasClickHandler = (element) => Boolean(element.onclick) && getComputedStyle(element).cursor === 'pointer' && !element.querySelector(CONTROL_SELECTOR) && !element.closest(`label, ${CONTROL_SELECTOR}`)

function getRole(element) {
  if (element.localName === 'input') return element.role ?? ROLES_BY_INPUT_TYPE[element.type] ?? 'textbox'
  return element.role ?? ROLES_BY_TAG[element.localName] ?? ''
}

function getName(element) {
  const labels = element.ariaLabelledByElements?.length ? element.ariaLabelledByElements : element.ariaLabel ? [] : [...(element.labels ?? [])]
  const content = element.matches('input, textarea, select') ? element.matches(BUTTON_SELECTOR) && element.value : element.innerText
  return collapseText(labels.map(getOwnText).join(' ') || element.ariaLabel || content || element.title || element.placeholder)
}

/** The first text of the smallest container that has any, which is what a reader takes for a field's label. */
function getRowText(element) {
  for (let row = element.parentElement; row && row.querySelectorAll(FIELD_SELECTOR).length <= 2; row = row.parentElement) {
    const text = row.innerText?.replace(element.innerText, '').trim().split('\n')[0]
    if (text) return collapseText(text)
  }
  return ''
}

function listNearestButtons(element) {
  let container = element.parentElement
  while (container && !container.querySelector(BUTTON_SELECTOR) && !container.matches('[data-slot]')) container = container.parentElement
  return [...(container?.querySelectorAll(BUTTON_SELECTOR) ?? [])].slice(0, 8).map(getName)
}

/** What a user clicks. A styled switch often hides its input. */
function getClickTarget(element) {
  const isShown = element.checkVisibility({ visibilityProperty: true }) && element.getBoundingClientRect().width > 1
  if (isShown) return element
  return element.matches('[type=checkbox], [type=radio]') ? [...element.labels].find((label) => label.checkVisibility() && getBox(label)) : undefined
}

export function describeControl(target) {
  const element = (target.localName === 'label' && target.control) || target
  const isField = element.matches(FIELD_SELECTOR)
  const isNativeCheckbox = element.matches('input[type=checkbox], input[type=radio]')
  const ariaChecked = element.ariaChecked ?? element.ariaPressed
  const getSelector = (node) => node.localName + (node.classList.length ? `.${CSS.escape(node.classList[0])}` : '')
  return {
    role: getRole(element),
    name: getName(element).slice(0, 200),
    tag: element.localName,
    inputType: element.localName === 'input' ? element.type : '',
    selector: getSelector(getClickTarget(element) ?? element),
    parentSelector: getSelector(element.parentElement),
    rowText: isField || element.ariaHasPopup ? getRowText(element).slice(0, 80) : '',
    hints: [element.placeholder, element.getAttribute('name'), element.closest('search, [role=search]') && 'search'].filter(Boolean).join(' '),
    dialogText: collapseText(element.closest('dialog, [role=dialog], [role=alertdialog]')?.textContent.slice(0, 30)),
    nearestButtons: isField ? listNearestButtons(element) : [],
    value: element.matches('input, textarea, select') ? element.value : collapseText(element.innerText),
    options: [...(element.options ?? [])].filter((option) => !option.disabled).map((option) => option.value),
    attributes: Object.fromEntries(['min', 'max', 'step', 'maxlength'].map((name) => [name, element.getAttribute(name) ?? ''])),
    checked: isNativeCheckbox ? element.checked : ariaChecked === null ? null : ariaChecked === 'true',
    disabled: element.matches(':disabled, [aria-disabled=true]'),
    isEditable: element.isContentEditable || (element.matches('input:read-write, textarea:read-write, [type=range], [type=color]')),
    isSelected: element.matches('[aria-selected=true], [aria-current]:not([aria-current=false])'),
    isInvalid: element.matches(':invalid, [aria-invalid=true]'),
    hasPopup: element.matches('[aria-haspopup=menu], [aria-haspopup=listbox], [aria-haspopup=true]'),
  }
}

/** The elements of `surface`, and those that the plugin has attached to the page outside any slot. */
export function listPluginRoots(surface) {
  const nodes = [...(surface && getSurfaceNodes(surface) || []), ...listAttachedElements().map(({ element }) => element)]
  return nodes.filter((node) => node instanceof Element && !node.matches('style, script, link'))
}

function describeControls(roots) {
  const elements = new Set(roots.flatMap((root) => [root, ...root.querySelectorAll('*')]))
  listedControls = [...elements].filter((element) => (element.matches(CONTROL_SELECTOR) || hasClickHandler(element)) && getClickTarget(element))
  return listedControls.map((element, index) => ({ ...describeControl(element), index }))
}

export const listControls = (surface) => describeControls(listPluginRoots(surface))
export const readText = (surface) => (surface ? listPluginRoots(surface) : [document.body]).map((root) => root.innerText).join('\n')
export const listPageControls = () => describeControls([document.body])

/** Whether the pointer reaches `element` at the center of `rect`. */
export function isOnTop(element, rect = element.getClientRects()[0]) {
  const topElement = rect && document.elementFromPoint((rect.left + rect.right) / 2, (rect.top + rect.bottom) / 2)
  return element.contains(topElement ?? null)
}

/** Scrolls to a control of the last list, and marks it for a selector. Returns false if the pointer cannot reach it. */
export function markControl(index) {
  for (const marked of document.querySelectorAll(`[${CONTROL_ATTRIBUTE}]`)) marked.removeAttribute(CONTROL_ATTRIBUTE)
  const element = listedControls[index]
  const findTarget = () => [getClickTarget(element), ...(element.matches('[type=checkbox], [type=radio]') ? element.labels : [])].find((target) => target && isOnTop(target))
  if (!findTarget()) getClickTarget(element)?.scrollIntoView({ block: 'center', inline: 'nearest', behavior: 'instant' })
  const target = findTarget()
  target?.setAttribute(CONTROL_ATTRIBUTE, '')
  return Boolean(target)
}
