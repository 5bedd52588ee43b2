"""The OpenAPI document against what the server takes and answers. A unit test holds it against the routes."""

import json

from harness import MIXED, Case

TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool, "null": type(None)}


class Description(Case):
    def setUp(self):
        super().setUp()
        self.document = self.server.call("GET", "/v1/openapi.json")

    def assert_fits(self, value, schema, where):
        if "$ref" in schema:
            schema = self.document["components"]["schemas"][schema["$ref"].split("/")[-1]]
        names = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        self.assertIn(type(value), [TYPES[name] for name in names], where)
        self.assertIn(value, schema.get("enum", [value]), where)
        for item in value if "items" in schema else []:
            self.assert_fits(item, schema["items"], where + "[]")
        if isinstance(value, dict):
            self.assertLessEqual(set(schema.get("required", [])), set(value), where)
            for key in value:
                member = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
                self.assertIsNot(member, False, f"{where} has no {key}")
                if member:
                    self.assert_fits(value[key], member, f"{where}.{key}")

    def call(self, method, path, body=None, key="", **parameters):
        operation = self.document["paths"][path][method.lower()]
        if isinstance(body, dict):
            self.assert_fits(body, operation["requestBody"]["content"]["application/json"]["schema"], path)
        response = self.server.request(method, path.format(key=key), body, **parameters)
        described, answer = operation["responses"][str(response.status)], json.loads(response.read() or "null")
        if answer is not None:
            self.assert_fits(answer, described["content"]["application/json"]["schema"], path)
        return answer

    def test_answers_fit_their_schemas(self):
        trace = self.call("POST", "/v1/traces", MIXED.read_bytes(), wait=1, label="a=b")["id"]
        token = self.call("POST", "/v1/tokens", {"name": "n", "scopes": ["read"], "expires": "1h"})["id"]
        self.call("DELETE", "/v1/tokens/{key}", key=token)
        self.call("PATCH", "/v1/traces/{key}", {"labels": {"a": None}}, trace)
        self.call("POST", "/v1/query", {"group_by": ["type"]})
        self.call("POST", "/v1/sql", {"sql": "SELECT count(*) FROM events"})
        self.call("POST", "/v1/reports/{key}", {"limit": 3}, "summary")
        self.call("POST", "/v1/timeline", {"bins": 4})
        order = self.call("POST", "/v1/fleet/orders", {"presets": ["sched"], "keep": "10s"})["id"]
        for path, operations in self.document["paths"].items():
            answer = operations.get("get", {}).get("responses", {}).get("200", {})
            if "schema" in answer.get("content", {}).get("application/json", {}):
                self.call("GET", path, key=order if "orders" in path else trace)
        self.call("DELETE", "/v1/fleet/orders/{key}", key=order)

    def test_closed_bodies_have_the_keys_that_the_server_knows(self):
        trace, checked = self.server.upload(MIXED.read_bytes())["id"], 0
        for path, operations in self.document["paths"].items():
            for method, operation in operations.items():
                schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
                if schema and schema.get("additionalProperties") is False:
                    target = path.format(key=trace)
                    error = self.assert_refused(400, "known:", self.server.call, method.upper(), target, {"?": 1})
                    self.assertEqual(
                        set(error.message.split("known:")[1].strip(")").split()), set(schema["properties"])
                    )
                    checked += 1
        self.assertGreater(checked, 4)
