// The tools, commands, prompt sections and other contributions that a conversation has.
import { ctx, getRowId, getService, listHooks } from '../host.js'
import { getAgent } from './agents.js'
import { listRoutes } from './routes.js'

export async function getInventory({ conversationId }) {
  const agent = getAgent(conversationId)
  const { sections, contexts } = await getService('systemPrompt').assemble({ agent, scope: agent })
  const skills = (await ctx.get('skills')?.list({ cwd: agent.session.header.cwd, scope: agent })) ?? []
  return {
    tools: getService('tools').schemas(agent),
    commands: ctx.get('commands')?.list(agent) ?? [],
    sections: [...sections, ...contexts].map(({ name, text }) => ({ name, text: String(text ?? '') })),
    skills: skills.map(({ name }) => name),
    projections: [...(ctx.get('sessionProjections')?.registrations.keys() ?? [])],
    presets: ((await ctx.get('agentPresets')?.list()) ?? []).map((preset) => preset.id),
    providers: getService('llm').listProviders().map((provider) => provider.id),
    routes: [...new Set(listRoutes().map(({ path }) => path))],
    listeners: listHooks().map(({ event, hook }) => ({ event, row: getRowId(hook.ctx.fiber) })),
  }
}

/** The prompt that each conversation would get now, without a turn. */
export function assemblePrompts({ conversationIds }) {
  const prompts = conversationIds.map(getAgent).map(async (agent) => {
    const { sections } = await getService('systemPrompt').assemble({ agent, scope: agent })
    return sections.map(({ text }) => text).join('\n')
  })
  return Promise.all(prompts)
}
