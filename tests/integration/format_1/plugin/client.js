window.__ModuleLoader__.load({ id: 'sample', factory(require) {
  const name = 'settings.plugins.tab'
  const Sample = () => require('react').createElement('button', null, 'Save')
  const apply = (ctx) => {
    ctx.slots.inject(name, () => ctx.slots.register({ name, id: 'sample', label: () => 'Sample' }, Sample))
  }
  return { inject: ['slots'], apply }
} })
