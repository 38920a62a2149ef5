from dsh_conformance.explore.endpoints import EndpointFinder
from dsh_conformance.hosts.bridge.records import Route
from dsh_conformance.packages.script_index import ScriptIndex


def find_endpoints(server, *routes, client=""):
    index = ScriptIndex({"index.js": server, "client.js": client}, "client.js")
    return {str(item): item for item in EndpointFinder(index).list_endpoints(routes) if item.is_method_known}


def test_subpaths_of_a_prefix_come_from_templates_regular_expressions_and_the_client():
    server = r"""
        const BASE = '/notes'
        async function handle(req) {
          if (req.method === 'GET' && path === `${BASE}/list`) return list(url.searchParams.get('tag'))
          const match = /^\/notes\/([^/]+)\/(pin|hide)$/.exec(path)
          if (match && req.method === 'PUT') return change(match)
        }
    """
    client = "const API = '/notes'; deleteJson(`/drafts/${encodeURIComponent(draft.id)}`)"
    endpoints = find_endpoints(server, Route("/notes", "prefix"), client=client)
    assert sorted(endpoints) == [
        "DELETE /notes/drafts/{id}",
        "GET /notes/list",
        "PUT /notes/{id}/hide",
        "PUT /notes/{id}/pin",
    ]
    assert list(endpoints["GET /notes/list"].query["properties"]) == ["tag"]


def test_fields_are_followed_through_variables_and_helpers():
    server = """
        const LEVELS = new Set(['low', 'high'])
        function save({ level, tags }) { if (LEVELS.has(level)) tags.map((tag) => tag.name.trim()) }
        register({ path: '/api/notes', async fetch(request) {
          const n = await request.json()
          switch (n.action) { case 'add': return save(n.note); case 'clear': return n.force === true }
        } })
    """
    endpoint = find_endpoints(server, Route("/api/notes", "fetch", ["POST"]))["POST /api/notes"]
    tags = {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}}
    assert endpoint.body["properties"] == {
        "action": {"type": "string", "examples": ["add", "clear"]},
        "note": {
            "type": "object",
            "properties": {"level": {"type": "string", "examples": ["low", "high"]}, "tags": tags},
        },
        "force": {"type": "boolean", "examples": [True]},
    }


def test_rpc_methods_come_from_comparisons_tables_and_client_calls():
    server = """
        const NAMES = Object.freeze({ add: 'notes.add' })
        const handlers = { find: ({ query }) => query }
        rpc.handle('/notes', (e, payload) => {
          if (e === NAMES.add) return add(payload.title)
          return handlers[e](payload)
        })
    """
    endpoints = find_endpoints(server, Route("/notes", "rpc"), client="rpc.call('/notes', 'sync', { full: true })")
    assert {item.name: list(item.body["properties"]) for item in endpoints.values() if item.is_rpc} == {
        "notes.add": ["title"],
        "find": ["query"],
        "sync": ["full"],
    }
