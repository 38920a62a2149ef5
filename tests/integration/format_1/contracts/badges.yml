services:
  judge:
    config: {endpoint: $judge/decide}
    replies: [{method: POST, path: /decide, json: {state: review}}]

tools:
  set_badge: [{state: review}]

scenarios:
  six-states-by-command:
    - say: Fix the login
    - {expect: title, equals: 🚧 Fix the login}
    - command: /badge blocked
    - {expect: title, equals: ⏸️ Fix the login}
    - command: /badge review
    - {expect: title, equals: 👀 Fix the login}
    - command: /badge done
    - {expect: title, equals: ✅ Fix the login}
    - command: /badge plan
    - {expect: title, equals: 💡 Fix the login}
    - command: /badge bug
    - {expect: title, equals: 🐛 Fix the login}
    - command: /badge sideways
    - {expect: error, contains: Unknown state}
    - command: /badge
    - {expect: result, contains: "Badge: bug"}
    - command: /badge none
    - {expect: title, equals: Fix the login}

  by-tool:
    - say: Fix the login
      model: [{call: set_badge, with: {state: done}}, {reply: Fixed.}]
    - {expect: result, equals: "Badge: done"}
    - {expect: title, equals: ✅ Fix the login}

  no-key-no-request:
    - say: Fix the login
    - {expect: requests, of: judge, absent: true}
    - {expect: logs, absent: true}
    - {expect: title, equals: 🚧 Fix the login}

  resting-states-heal:
    - say: Fix the login
    - command: /badge blocked
    - say: Here is the password
    - {expect: title, equals: 🚧 Fix the login}
    - command: /badge review
    - say: One more thing
    - {expect: title, equals: 🚧 Fix the login}
    - command: /badge done
    - say: And another
    - {expect: title, equals: 🚧 Fix the login}
    - command: /badge bug
    - say: Still broken
    - {expect: title, equals: 🐛 Fix the login}

  reattaches:
    - say: Fix the login
    - command: /badge plan
    - generate-title: Login repair
    - {expect: title, equals: 💡 Login repair}
    - rename: 登录问题
    - {expect: title, equals: 💡 登录问题}

  skip-rules:
    - say: Telegram · Alice
    - command: /badge done
    - {expect: title, equals: Telegram · Alice}
    - config: {skip: [^Draft]}
    - switch: second
    - say: Draft a letter
    - {expect: title, equals: Draft a letter}

  by-decision-service:
    - env: {BADGES_API_KEY: test-key}
    - {say: My first request, model: [{reply: My first answer}]}
    - {expect: title, equals: 👀 My first request}
    - {serve: judge, replies: [{json: {state: done}}]}
    - {say: Ship it, model: [{reply: Shipped.}]}
    - {expect: title, equals: ✅ My first request}
    - {expect: requests, of: judge, field: -1.body, equals: {instruction: Ship it, output: Shipped.}}
    - {expect: requests, of: judge, field: -1.headers.authorization, equals: Bearer test-key}

  decision-service-down:
    - env: {BADGES_API_KEY: test-key}
    - {serve: judge, replies: [{status: 503}, {disconnect: true}, {json: {state: done}, delay: 0.1}]}
    - say: Fix the login
    - {expect: logs, contains: status 503}
    - say: Try again
    - {expect: logs, count: 2}
    - {expect: title, equals: 🚧 Fix the login}
    - say: And again
    - {expect: title, equals: ✅ Fix the login}

  settings-tab:
    - say: Fix the login
    - open: settings.plugins.tab/badges
    - {fill: Prefix 4, with: "[DONE]"}
    - click: {role: button, name: Save}
    - {expect: page, contains: Saved}
    - {expect: config, field: presets, contains: {state: done, prefix: "[DONE]"}}
    - command: /badge done
    - {expect: title, equals: "[DONE] Fix the login"}
