// A row's Config schema.
import { serializeError } from '../connection.js'
import { importHost } from '../host.js'
import { getEntry } from './rows.js'

const MAX_DEPTH = 8

const getRowSchema = (rowId) => getEntry(rowId).fiber?.runtime?.Config

/** Convert a Schemastery node, by its type. `convert` converts a child node. */
const CONVERTERS = {
  const: ({ value }) => ({ const: value }),
  boolean: () => ({ type: 'boolean' }),
  string: ({ meta: { min, max, pattern, role } }) =>
    ({ type: 'string', minLength: min, maxLength: max, pattern: pattern?.source, format: role === 'link' ? 'uri' : undefined, writeOnly: role === 'secret' || undefined }),
  number: ({ meta: { min, max, step } }) => ({ type: step === 1 ? 'integer' : 'number', minimum: min, maximum: max, multipleOf: step }),
  array: ({ inner, meta }, convert) => ({ type: 'array', items: convert(inner), minItems: meta.min, maxItems: meta.max }),
  tuple: ({ list }, convert) => ({ type: 'array', prefixItems: list.map(convert) }),
  dict: ({ inner }, convert) => ({ type: 'object', additionalProperties: convert(inner) }),
  object({ dict }, convert) {
    const properties = Object.fromEntries(Object.entries(dict).map(([name, field]) => [name, convert(field)]))
    return { type: 'object', properties, required: Object.keys(dict).filter((name) => dict[name].meta.required) }
  },
  union: ({ list }, convert) => (list.every(({ type }) => type === 'const') ? { enum: list.map(({ value }) => value) } : { anyOf: list.map(convert) }),
  intersect: ({ list }, convert) => ({ allOf: list.map(convert) }),
  transform: ({ inner }, convert) => convert(inner),
}

// Only the newest host can turn a Schemastery schema into JSON Schema itself.
function convertSchemastery(node, depth = 0) {
  if (depth > MAX_DEPTH) return { enum: [] }
  const shape = CONVERTERS[node.type]?.(node, (child) => convertSchemastery(child, depth + 1)) ?? { enum: [] }
  return { ...shape, default: node.meta.default ?? shape.default, volatile: node.meta.volatile }
}

function convertSchema(Config) {
  if (!Config) return null
  if (Config['~standard'].vendor === 'schemastery') return convertSchemastery(Config)
  try {
    return Config['~standard'].jsonSchema.input({ target: 'draft-2020-12' })
  } catch {
    return {}
  }
}

/** As JSON Schema: null if the row has none, and empty if it cannot be read. */
export const getConfigSchema = ({ rowId }) => convertSchema(getRowSchema(rowId))

/** The schema and the evaluated config of a row that need not be running. Empty if either cannot be loaded. */
export async function inspectConfig({ rowId }) {
  const { interpolate } = await importHost('@deepseek-ai/cordis-plugin-loader')
  const entry = getEntry(rowId)
  try {
    const { Config } = entry.loader.unwrapExports(await entry.parent.tree.import(entry.options.name))
    return { schema: convertSchema(Config), value: interpolate(entry.ctx, entry.options.config) }
  } catch {
    return {}
  }
}

/** For each config, the first validation error of the row's schema, or null. */
export function validateConfigs({ rowId, configs }) {
  return configs.map((config) => {
    try {
      return getRowSchema(rowId)?.['~standard'].validate(config).issues?.[0].message ?? null
    } catch (error) {
      return serializeError(error).message
    }
  })
}

function* listChoiceFields(schema, path) {
  if (schema?.type === 'intersect') for (const part of schema.list) yield* listChoiceFields(part, path)
  if (schema?.type === 'object') for (const [key, inner] of Object.entries(schema.dict)) yield* listChoiceFields(inner, [...path, key])
  const isEnum = schema?.type === 'union' && schema.list.every(({ type }) => type === 'const')
  const choices = isEnum ? schema.list.map(({ value }) => value) : schema?.type === 'boolean' ? [true, false] : []
  const primitives = choices.filter((choice) => ['string', 'number', 'boolean'].includes(typeof choice))
  if (primitives.length > 1) yield { name: path.join('.'), choices: primitives, default: schema.meta?.default, volatile: !!schema.meta?.volatile }
}

/** The row's config fields that are booleans or enumerations. */
export const listConfigChoices = ({ rowId }) => [...listChoiceFields(getRowSchema(rowId), [])]
