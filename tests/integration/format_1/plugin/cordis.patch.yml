- insert:
    - id: sample
      name: sample
