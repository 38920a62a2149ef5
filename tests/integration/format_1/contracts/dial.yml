tools:
  dial_set: [{position: 0.9}]
  dial_get: [{}]

settings:
  position:
    values: [off]
    bands:
      terse: {from: 0, to: 0.25}
      balanced: {above: 0.25, below: 0.75}
      expressive: {from: 0.75, to: 1}
    observe:
      prompt:
        terse: "(band: terse)\nThe style dial is at {value} of 1"
        balanced: "(band: balanced)\nThe style dial is at {value} of 1"
        expressive: "(band: expressive)\nThe style dial is at {value} of 1"
        off: null
    sources:
      - session:
          set: /dial {value}
          tool:
            name: dial_set
            arguments: {position: "{value}"}
            values: [terse, balanced, expressive]
            ignored-while: [off]
      - default: 0.5
    status:
      - {command: /dial, shows: "Dial: {value}"}
      - {tool: dial_get, shows: "Dial: {value}"}
    survives: [compaction, restart, fork]

scenarios:
  on-returns-to-the-last-position:
    - command: /dial 0.9
    - command: /dial off
    - command: /dial on
    - say: Hello
    - {expect: prompt, contains: "at 0.9 of 1"}
