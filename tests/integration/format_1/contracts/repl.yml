terminal:
  prompt: "> "

scenarios:
  converses-and-exits:
    - start: []
    - {type: 你好, model: [{reply: Hello there.}]}
    - {expect: output, equals: "Hello there.\n> "}
    - {expect: messages, contains: {role: user, text: 你好}}
    - type: /exit
    - {expect: exit, equals: 0}
    - {expect: output, contains: Goodbye.}  # printed on unload, which only the launcher's exit brings about

  resumes-latest-named-or-fresh:
    - start: []
    - {expect: output, pattern: 'Started (?<first>\S+)'}
    - type: Apples
    - {start: [--resume, fresh]}
    - type: Pears
    - {expect: messages, absent: Apples}
    - {start: [], folder: elsewhere}
    - type: Plums
    - {expect: messages, absent: [Apples, Pears]}
    - start: []
    - type: Which fruit?
    - {expect: messages, contains: Pears, absent: [Apples, Plums]}
    - start: [--resume, $first]
    - type: Which fruit?
    - {expect: messages, contains: Apples, absent: [Pears, Plums]}

  flushes-each-turn:
    - start: []
    - {type: Remember this, model: [{reply: I will remember.}]}
    - kill
    - start: []
    - type: Do you?
    - {expect: messages, in-order: [Remember this, I will remember., Do you?]}

  mode-by-command:
    - start: []
    - type: /mode
    - {expect: output, contains: "Modes: standard, tutor"}
    - type: /mode tutor
    - type: Hello
    - {expect: prompt, contains: You are a tutor}
    - type: /mode standard
    - {expect: output, contains: Refused}
    - start: []
    - type: Hello again
    - {expect: prompt, contains: You are a tutor}

  mode-by-option:
    - start: [--mode, tutor]
    - type: Hello
    - {expect: prompt, contains: You are a tutor}
    - end-input
    - {expect: exit, equals: 0}
    - start: [--mode, standard]
    - {expect: exit, equals: 1}
    - {expect: transcript, contains: already started}
