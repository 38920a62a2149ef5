// Conversation titles.
import { setImmediate as nextIteration } from 'node:timers/promises'
import { getService } from '../host.js'
import { getAgent } from './agents.js'

const pendingGenerations = new Map()
let unregisterGenerator

export const getTitle = ({ conversationId }) => getService('sessionTitle').get(getAgent(conversationId).session)?.title ?? ''

export const setTitle = ({ conversationId, title }) => void getService('sessionTitle').rename(getAgent(conversationId).session, title)

/** With `isDeferred`, register a title generator that starts when the host's would, and ends in `finishTitleGeneration`. */
export async function deferTitleGeneration({ isDeferred }) {
  await unregisterGenerator?.()
  unregisterGenerator = !isDeferred ? undefined : getService('sessionTitle').register({
    id: 'dsh-conformance',
    automatic: 'first-prompt',
    generate: ({ session, messages, signal }) =>
      new Promise((resolve, reject) => {
        pendingGenerations.set(session.id, (title) => resolve({ title, messageSeqs: [messages[0].seq] }))
        signal.addEventListener('abort', () => reject(signal.reason))
      }).finally(() => pendingGenerations.delete(session.id)),
  })
}

/** Returns false if generation has not started, or was cancelled, for example by a rename. */
export async function finishTitleGeneration({ conversationId, title }) {
  const finish = pendingGenerations.get(conversationId)
  finish?.(title)
  await nextIteration()
  return Boolean(finish)
}
