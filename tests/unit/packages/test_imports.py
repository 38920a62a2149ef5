"""The import scan reports what loads at run time, and nothing that only resembles an import."""

import pytest

from dsh_conformance.packages.imports import find_imports


@pytest.mark.parametrize(
    ("file", "source", "expected"),
    [
        ("a.js", "const f = (n) => `${n.map((x) => `export * from './${x}.js'`)}`", []),
        ("a.js", "const text = `a ${await import('./inner.js')} b`", ["./inner.js"]),
        ("a.js", "function f(s) { return /'/.test(s) }; import './after.js' // '", ["./after.js"]),
        ("a.js", "import(`./plain.js`); import(`./${name}.js`); import(name, './option.js')", ["./plain.js"]),
        ("a.js", "import(/* hint */ './a.js'); import b from './b.json' with {type: 'json'}", ["./a.js", "./b.json"]),
        ("a.js", "import type from './a.js'; import {type} from './b.js'", ["./a.js", "./b.js"]),
        ("a.cjs", "loader.require('./a'); (function (require) { require('./b') })(); require('./c')", ["./c"]),
        ("a.ts", "import type A from './a'; import {type B} from './b'; export type {C} from './c'", []),
        ("a.ts", "export type * from './a'; export {type B} from './b'; import type C = require('./c')", []),
        ("a.ts", "let a: import('./a').A; type B = typeof import('./b'); f(x as import('./c').C)", []),
        ("a.ts", "import A, {type B} from './a'; import {type C, d} from './b'; import './c'", ["./a", "./b", "./c"]),
        ("a.ts", "import a = require('./a'); const b = <T>(await import('./b')) as B", ["./a", "./b"]),
        ("a.tsx", "const a = <p>import './text'</p>; export * as b from './b'", ["./b"]),
    ],
)
def test_runtime_imports(file, source, expected):
    assert [item.specifier for item in find_imports(file, source)] == expected


def test_comments_and_strings_are_not_imports():
    source = """import a from './a.js'
        // import './comment.js'
        /* require('./block.js') */ const text = "import('./string.js')" + `from './template.js'`
        const quote = /['"]/; export * from "./b.js"
        Array.from('abc'); await import('./c.js'); import('./locale/' + name); require('d')"""
    imports = [(item.line, item.specifier, item.is_lazy) for item in find_imports("index.js", source)]
    assert imports == [(1, "./a.js", False), (4, "./b.js", False), (5, "./c.js", True), (5, "d", True)]
