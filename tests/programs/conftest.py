import json
import sys

import pytest

# Plain httpx, since a fresh process takes half a second to import an SDK.
LIGHT = """
    import os
    import httpx

    def ask(question, model="deepseek-chat", history=(), **params):
        headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        with httpx.Client(verify=False, headers=headers) as c:
            body = {"model": model, "messages": [*history, {"role": "user", "content": question}], **params}
            reply = c.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
        return reply.raise_for_status().json()["choices"][0]["message"]["content"]
"""


class Programs:
    """Writes `main.py`, runs it, and reads what it left."""

    def __init__(self, project):
        self.project = project.write("light.py", LIGHT)

    def write(self, code):
        self.project.write("main.py", code)
        return self

    def run(self, *options):
        return self.project.llmtrace("run", *options, "--", sys.executable, "main.py")

    def inside(self):
        """Without `llmtrace run`."""
        return self.project.module("main")

    def folders(self):
        return sorted(path for path in self.project.trajectory.iterdir() if path.is_dir())

    def files(self):
        (folder,) = self.folders()
        return sorted(path.name for path in folder.iterdir())

    def rows(self, *options):
        lines = self.project.llmtrace("export", *options).exits(0).out.splitlines()
        return [json.loads(line) for line in lines if not line.startswith("llmtrace: ")]

    def prompts(self):
        """By task."""
        found = {}
        for row in self.rows():
            found.setdefault(row["task"], []).append(row["user_prompt"])
        return found

    def stats(self, *options):
        return json.loads(self.project.llmtrace("stats", "--format=json", *options).exits(0).out)


@pytest.fixture
def program(project):
    return Programs(project)
