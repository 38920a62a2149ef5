scenarios:
  save:
    - command: /sample
    - {expect: result, snapshot: answer}
