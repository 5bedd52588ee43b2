"""An S3 server in memory, with one bucket, that fails as it is told to. It checks no signature."""

import hashlib
import http.server
import re
import threading
import urllib.parse
from xml.sax.saxutils import escape

BUCKET = "traces"


def refusal(status, code, more=""):
    return status, {}, f"<Error><Code>{code}</Code><Message>As it says.</Message>{more}</Error>".encode()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers, self.client_address))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, threading.Barrier):
            fault.wait(20)
        if fault == "stall":
            self.rfile.read()
        if fault == "cut head":
            self.wfile.write(b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: 0\r\n')
        if fault in ("stall", "hang up", "cut head"):
            self.close_connection = True
            return
        status, headers, body = fault if isinstance(fault, tuple) else self.serve()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:len(body) // 2] if fault == "cut" else body)
        self.close_connection = fault == "cut"

    do_GET = do_PUT = do_DELETE = answer

    def serve(self):
        url, objects = urllib.parse.urlsplit(self.path), self.server.objects
        _, bucket, key = urllib.parse.unquote(url.path).split("/", 2)
        if bucket != BUCKET:
            return refusal(404, "NoSuchBucket")
        if self.headers["x-amz-content-sha256"] != hashlib.sha256(self.body).hexdigest():
            return refusal(400, "XAmzContentSHA256Mismatch")
        if self.command == "PUT":
            objects[key] = self.body
            return 200, {"ETag": '"1"'}, b""
        if self.command == "DELETE":
            objects.pop(key, None)
            return 204, {}, b""
        if not key:
            return self.list(dict(urllib.parse.parse_qsl(url.query)))
        return self.read(objects[key]) if key in objects else refusal(404, "NoSuchKey")

    def read(self, content):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if not (part := content[first:last + 1]):
            return refusal(416, "InvalidRange")
        return 206, {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(content)}"}, part

    def list(self, query):
        after = query.get("continuation-token", "").removeprefix("+/=")
        keys = sorted(key for key in self.server.objects if key.startswith(query["prefix"]) and key > after)
        page = [escape(key) for key in keys[:self.server.page_size]]
        text = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in page)
        if len(keys) > len(page):
            text += f"<IsTruncated>true</IsTruncated><NextContinuationToken>+/={page[-1]}</NextContinuationToken>"
        return 200, {}, f"<ListBucketResult>{text}</ListBucketResult>".encode()


class MockS3(http.server.ThreadingHTTPServer):
    """
    Each request takes the first of `faults`: None, "stall", "hang up", "cut head", "cut", a Barrier to wait at, or
    (status, headers, body).
    """

    page_size, request_queue_size = 2, 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.objects, self.requests, self.faults = {}, [], []
        self.settings = {"AWS_ENDPOINT_URL": f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}",
                         "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "hush-key"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
