"""A scripted stand-in, not a model. It knows the example's two questions, so that no key is needed."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def scripted_answer(system: str, user: str) -> str:
    counts = "多少" in user
    if "choose the tables" in system:
        return json.dumps(["customers"] if counts else ["customers", "orders"])
    if "SQLite" in system:
        only_active = "\nWHERE c.active = 1" if "Never include inactive" in system else ""
        if counts:
            return f"SELECT COUNT(*)\nFROM customers c{only_active}"
        return (
            "SELECT c.name, SUM(o.amount) AS revenue\n"
            f"FROM customers c JOIN orders o ON o.customer_id = c.id{only_active}\n"
            "GROUP BY c.id ORDER BY revenue DESC LIMIT 1"
        )
    row = json.loads(user.partition("Rows: ")[2])[0]
    return f"我们有 {row[0]} 位客户。" if counts else f"{row[0]} brings the most revenue: {row[1]:.0f}."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {
            "role": "assistant",
            "reasoning_content": "A scripted stand-in wrote this answer, not a model.",
            "content": scripted_answer(*(message["content"] for message in request["messages"])),
        }
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        reply = {"object": "chat.completion", "model": "scripted-stand-in", "choices": [choice]}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply, ensure_ascii=False).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve() -> Iterator[str]:
    """Yields its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
