env:
  COMPANION_TRACE: $HOME/trace.jsonl

scenarios:
  states-in-order:
    - files: {notes.txt: Buy milk}
    - say: Read my notes
      model: [{call: read, with: {file_path: notes.txt}}, {reply: Milk.}]
    - {expect: processes, contains: helper.py, count: 1}
    - {expect: file, of: $HOME/trace.jsonl, field: state, equals: [IDLE, THINKING, WORKING, SUCCESS]}
    - {expect: file, of: $HOME/trace.jsonl, field: version, equals: [1, 1, 1, 1]}
    - {expect: listeners, absent: true}
    - {say: Once more, model: [{fail: The provider is down}]}
    - {expect: file, of: $HOME/trace.jsonl, field: -1.state, equals: ERROR}

  subagents-ignored:
    - say: Get some help
      model: [{delegate: Count to three, model: [{fail: The subagent breaks down}]}, {reply: Done.}]
    - {expect: file, of: $HOME/trace.jsonl, field: state, in-order: [IDLE, THINKING, WORKING, SUCCESS], absent: ERROR}

  exits-on-shutdown:
    - say: Hello
    - stop
    - {expect: file, of: $HOME/trace.jsonl, field: exit, equals: [shutdown]}
    - {expect: processes, absent: true}

  outlives-no-killed-host:
    - say: Hello
    - {expect: processes, contains: helper.py}
    - kill
    - {expect: processes, absent: true}
    - {expect: file, of: $HOME/trace.jsonl, field: exit, equals: [stdin closed]}

  chinese-under-another-code-page:
    - env: {LC_ALL: C, PYTHONUTF8: "0", PYTHONIOENCODING: gbk}
    - say: 你好
    - {expect: file, of: $HOME/trace.jsonl, field: text, equals: [休息中, 思考中, 完成了]}
    - {expect: file, of: $DSH_HOME/companion/status.txt, equals: 完成了}
