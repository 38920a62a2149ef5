// Records whether anything has happened in the page since the pointer was last pressed.
import { getRequestCount, observeCalls } from './activity.js'

const EFFECT_EVENTS = ['input', 'change', 'toggle', 'submit', 'reset', 'invalid', 'scroll', 'play', 'pause', 'copy', 'select', 'fullscreenchange']
const EFFECT_METHODS = {
  Storage: ['setItem', 'removeItem', 'clear'],
  IDBObjectStore: ['put', 'add', 'delete', 'clear'],
  Clipboard: ['write', 'writeText', 'read', 'readText'],
  Document: ['execCommand'],
  Element: ['animate', 'scrollIntoView', 'scrollTo', 'requestFullscreen'],
  Navigator: ['sendBeacon', 'share', 'vibrate'],
  WebSocket: ['send'],
  Worker: ['postMessage'],
  BroadcastChannel: ['postMessage'],
  CSSStyleSheet: ['insertRule', 'deleteRule', 'replaceSync'],
  CanvasRenderingContext2D: ['clearRect', 'fillRect', 'drawImage'],
  HTMLMediaElement: ['play'],
  AudioScheduledSourceNode: ['start'],
  AudioBufferSourceNode: ['start'],
  SpeechSynthesis: ['speak'],
  MediaDevices: ['getUserMedia', 'getDisplayMedia'],
}

// The host sets the second one at every input.
const IGNORED_ATTRIBUTE = /^data-(conformance|input-modality)/

let hasEffect = false
let pressedElement = null
let blurredElement = null
let requestCountAtPress = 0

const recordEffect = () => void (hasEffect = true)

export const hadEffect = () => hasEffect || getRequestCount() > requestCountAtPress

export function watchEffects() {
  const observer = new MutationObserver((records) => {
    if (records.some(({ attributeName, target }) => !attributeName || !(IGNORED_ATTRIBUTE.test(attributeName) || target === blurredElement))) recordEffect()
  })
  observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true })
  const cookie = Object.getOwnPropertyDescriptor(Document.prototype, 'cookie')
  observeCalls(cookie, 'set', recordEffect)
  Object.defineProperty(Document.prototype, 'cookie', cookie)
  for (const [name, methods] of Object.entries(EFFECT_METHODS)) {
    for (const method of methods) if (window[name]?.prototype[method]) observeCalls(window[name].prototype, method, recordEffect)
  }
  for (const [owner, method] of [[window, 'print'], [window, 'postMessage'], [window.Notification, 'requestPermission']]) if (owner) observeCalls(owner, method, recordEffect)
  for (const type of EFFECT_EVENTS) window.addEventListener(type, recordEffect, true)
  window.addEventListener('focusin', ({ target }) => target.contains(pressedElement) || recordEffect(), true)
  window.addEventListener('pointerdown', ({ target, isTrusted }) => {
    if (!isTrusted) return
    observer.takeRecords()
    hasEffect = false
    pressedElement = target
    blurredElement = document.activeElement?.contains(target) ? null : document.activeElement
    requestCountAtPress = getRequestCount()
  }, true)
  // Another site cannot load, and its error page would replace the web UI.
  navigation.addEventListener('navigate', (event) => {
    recordEffect()
    if (event.cancelable && /^http/.test(event.destination.url) && new URL(event.destination.url).origin !== location.origin) event.preventDefault()
  })
}

export const readStorage = () => JSON.stringify({ ...localStorage })
