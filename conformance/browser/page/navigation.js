// The steps of a route. Each returns false while its target does not exist. None depends on a language.
import { ignoreOpenRequests, isBusy, sleep, getIdleMs, markChanged } from './activity.js'
import { getService } from './client.js'

const IDLE_MS = 120
const MUTATION_TIMEOUTS_MS = [2000, 2000, 500] // for a page that never stops changing, by the number of consecutive timeouts
const BUSY_TIMEOUT_MS = 8000

const getStore = (slot, key) =>
  getService('slots').entries(slot).find((entry) => entry.store && entry.options.key === key).store.create()

function dispatchPointerEvent(selector, type) {
  const element = [...document.querySelectorAll(selector)].at(-1)
  if (!element || element.disabled) return false
  element.dispatchEvent(createPointerEvent(type))
}

const createPointerEvent = (type) => new PointerEvent(type, { bubbles: true, cancelable: true, pointerType: 'mouse' })
export const isRootMounted = () => Boolean(document.querySelector('[data-slot=root]'))
const getCurrentSessionId = () => getService('sidebarRight').mounted.getSnapshot()
const hasLoaded = (sessionId) => ['open', 'error'].includes(getService('sessions').binding(sessionId)?.session.getSnapshot().openState)

function selectView(id) {
  const getFiber = (tab) => tab[Object.keys(tab).find((key) => key.startsWith('__reactFiber$'))]
  const tabs = [...document.querySelectorAll('[data-conversation-tabs] [role=tab]')]
  const tab = tabs.find((candidate) => getFiber(candidate).key === id)
  tab?.click()
  return Boolean(tab)
}

const undoActions = []

const navigationSteps = {
  conversation(sessionId) {
    getService('layout').selectPanel(null)
    if (sessionId && getCurrentSessionId() !== sessionId) getService('uiWorkspace').openSession(sessionId)
  },
  loaded: (sessionId) => !sessionId || (getCurrentSessionId() === sessionId && hasLoaded(sessionId)),
  blank: () => void getService('uiWorkspace').startSession(),
  loadedBlank: () => Boolean(getService('sessions').list.getSnapshot().byId[getCurrentSessionId()]?.blank) && hasLoaded(getCurrentSessionId()),
  expandProjects() {
    for (const project of document.querySelectorAll('[role=treeitem][aria-expanded=false]')) project.click()
  },
  panel: (key) => void getService('layout').selectPanel(key === 'conversation' ? null : key),
  settings(section) {
    const { actions } = getStore('sidebar.settings')
    actions.openSection(section)
    undoActions.push(actions.close)
  },
  plugins(view) {
    getService('layout').selectPanel('plugins')
    const { actions } = getStore('main', 'plugins')
    actions.setTab(view.tab ?? 'installed')
    actions.setView(view.tab ? { kind: 'list' } : view)
  },
  view: (id) => selectView(id) && undoActions.push(() => selectView('chat')),
  tab(id) {
    const kind = getService('sidebarRightTabs').entries().find((type) => type.id === id)?.kind ?? id
    if (getService('sidebarRightTabs').get(kind)) getService('sidebarRight').openTab(kind)
  },
  file: (path) => void getService('sidebarRight').openResource(`dsh-resource://file/session/${getCurrentSessionId()}/${path}`),
  collapse() {
    getService('layout').toggleSidebar()
    undoActions.push(() => getService('layout').toggleSidebar())
  },
  unfold(selector) {
    for (const toggle of document.querySelectorAll(`${selector}[aria-expanded=false]`)) toggle.click()
  },
  click: (selector) => dispatchPointerEvent(selector, 'click'),
  menu: (selector) => openMenu(selector, 'click'),
  context: (selector) => openMenu(selector, 'contextmenu'),
  command(name) {
    const sessionId = getCurrentSessionId()
    const commands = getService('commandUi')
    const command = commands.live.contributions.get(name) ?? commands.live.decorations.get(name)
    if (!command?.available({ sessionId })) return false
    undoActions.push(() => commands.dismiss(name))
    commands.invoke(name, command.ui, { sessionId }, { via: 'enter', token: `/${name}` })
  },
}

function openMenu(selector, eventType) {
  undoActions.push(dismissMenu)
  return dispatchPointerEvent(selector, eventType)
}

function dismissMenu() {
  document.body.dispatchEvent(createPointerEvent('pointerdown'))
  document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'Escape', bubbles: true }))
}

export async function waitUntil(predicate, timeoutMs) {
  const deadline = performance.now() + timeoutMs
  while (!predicate()) {
    if (performance.now() > deadline) return false
    await sleep(15)
  }
  return true
}

/** Closes whatever the previous route opened. */
export async function undoNavigation() {
  const sidebar = getService('sidebarRight')
  undoActions.push(() => sidebar.isExpanded() && sidebar.toggleExpanded())
  for (const close of undoActions.splice(0)) {
    close()
    await sleep(0)
  }
}

export async function runNavigationStep(verb, value, timeoutMs) {
  markChanged()
  let isDone = false
  await waitUntil(() => !isRootMounted() || (isDone = navigationSteps[verb](value) !== false), timeoutMs)
  await sleep(0)
  return isDone
}

const isAnimating = () =>
  document.getAnimations().some((animation) => animation.playState === 'running' && animation.effect.getComputedTiming().endTime < 2000)
const isLoading = () => [...document.images].some((image) => !image.complete && image.loading !== 'lazy') || document.fonts.status === 'loading'

let mutationTimeoutCount = 0

/** Waits until no request or short timeout is pending and the DOM has stopped changing. */
export async function waitForIdlePage(roundTrip) {
  const start = performance.now()
  const getElapsedMs = () => performance.now() - start
  const mutationTimeoutMs = MUTATION_TIMEOUTS_MS[Math.min(mutationTimeoutCount, MUTATION_TIMEOUTS_MS.length - 1)]
  const isIdle = () => !isBusy() && !isLoading() && (getElapsedMs() > mutationTimeoutMs || (getIdleMs() > IDLE_MS && !isAnimating()))
  do {
    if (!(await waitUntil(isIdle, BUSY_TIMEOUT_MS - getElapsedMs()))) return ignoreOpenRequests()
    // On a busy machine the page can appear idle only because the host has not been scheduled yet.
    await roundTrip()
    await new Promise((resolve) => requestAnimationFrame(resolve))
  } while (!isIdle())
  mutationTimeoutCount = getIdleMs() > IDLE_MS && !isAnimating() ? 0 : mutationTimeoutCount + 1
}
