settings:
  mode:
    values: [lite, full, ultra, off]
    observe:
      prompt: {lite: "level: lite", full: "level: full", ultra: "level: ultra", off: null}
    sources: # highest first
      - session: {set: "/focus {value}", reset: /focus reset}
      - config: {field: defaultMode, inherit: inherit}
      - env: FOCUS_DEFAULT_MODE
      - file: {path: $XDG_CONFIG_HOME/focus/config.json, key: defaultMode, save: "/focus default {value}"}
      - default: full
    status: {command: /focus status, shows: "Focus: {value}"}
    survives: [compaction, settings-save]
    deactivate: {phrases: [stop focus, normal mode], to: off, no-trace: true}

shots:
  expanded-band:
    caption: The status band, expanded
    caption-zh: 展开的状态栏
    steps:
      - command: /focus ultra
      - open: conversation.input.dock
      - click: Expand

scenarios:
  one-shots:
    - files: {plan.txt: Fix the rounding.}
    - command: /focus lite
    - {command: /focus-review the cart only, attach: [plan.txt]}
    - {expect: messages, contains: [Review the uncommitted change, the cart only, plan.txt]}
    - {expect: prompt, contains: "level: lite"}
    - command: /focus-recap stop focus # notes are not a phrase
    - {expect: messages, contains: Recap this conversation}
    - {expect: prompt, contains: "level: lite"}
    - command: /focus off
    - command: /focus-audit
    - {expect: messages, contains: Audit the project}
    - {expect: prompt, absent: "level:"}

  disabled-skill:
    - say: Please /focus-help
    - {expect: messages, contains: Explain Focus to the user}
    - config: {disabledSkills: [focus-debt]}
    - command: /focus-debt
    - {expect: error, contains: disabled}
    - say: Please /focus-debt
    - {expect: messages, absent: noticed and put off}

  bare-command:
    - config: {defaultMode: ultra}
    - command: /focus lite
    - command: /focus
    - {expect: result, contains: "Focus: lite"}
    - say: stop focus
    - command: /focus
    - {expect: result, contains: "Focus: ultra"}
    - config: {defaultMode: off}
    - command: /focus reset
    - command: /focus
    - {expect: result, contains: "Focus: full"}

  settings-save:
    - open: settings.plugins.tab
    - {select: Default mode, with: Lite}
    - config: {defaultMode: ultra} # someone else saves first
    - click: Save
    - {expect: page, of: settings.plugins.tab, contains: Not saved}
    - {expect: config, field: defaultMode, equals: ultra}
    - click: Save
    - {expect: config, field: defaultMode, equals: lite}
    - say: Hello
    - {expect: prompt, contains: "level: lite"}
    - click: Reset to defaults
    - {expect: config, field: defaultMode, absent: true}

  dashboard:
    - demo
    - open: main
    # Totals: the failed attempt is in, and what the fork inherited is not.
    - {expect: page, of: main, pattern: 'Input\s+35,430\s+Output\s+10,900\s+Cache read\s+42,496\s+Cache write\s+22,016'}
    # A report of zero tokens is usage. No report is not.
    - {expect: page, of: main, contains: 5 of 6 selected}
    - {expect: page, of: main, pattern: 'onboarding guide\s+handbook\s+Mar 3\s+No recorded usage'}
    - {expect: page, of: main, pattern: 'Mar 11\s+2\s+20,840\s+15,440\s+5,400'}
    - {select: Project, with: billing-api}
    - {select: Dates, with: Today}
    - {expect: page, of: main, contains: [0 of 0 selected, 6 in this profile, No conversations match]}
    - {select: Dates, with: Last 7 days}
    - {expect: page, of: main, contains: 3 of 3 selected, pattern: 'Input\s+24,790'}
