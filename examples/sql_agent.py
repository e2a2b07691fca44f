"""A small text-to-SQL agent: choose the tables, write a query, run it, and word the answer."""

import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import openai

import pytest_llmtrace as llmtrace

SHOP = Path(__file__).with_name("shop.sql")

SCHEMA_LINKING = """\
You choose the tables that a question needs.
Answer with a JSON list of table names, and nothing else.

{schema}"""

GENERATE_SQL = """\
You are an expert SQLite developer.
Answer with one SELECT statement, and nothing else.
Use only the tables listed below.
Never include inactive customers.

{schema}"""

OUTPUT = "Answer the question in one sentence, in its own language, from these rows alone."


class SqlAgent:
    def __init__(self, client: openai.OpenAI) -> None:
        self.client = client
        self.model = os.environ.get("SQL_AGENT_MODEL", "deepseek-chat")

    def answer(self, question: str) -> str:
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(SHOP.read_text(encoding="utf-8") + "PRAGMA query_only = ON;")
            schema = dict(database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
            sql = self.generate_sql(question, self.schema_linking(question, schema))
            rows = database.execute(sql).fetchall()
        llmtrace.record("execute_sql", user_prompt=sql, output_content=rows)
        return self.output(question, rows)

    @llmtrace.node("schema_linking")
    def schema_linking(self, question: str, schema: dict[str, str]) -> list[str]:
        chosen = self._ask(SCHEMA_LINKING.format(schema="\n".join(schema.values())), question)
        return [table for name, table in schema.items() if name in chosen]

    @llmtrace.node("generate_sql")
    def generate_sql(self, question: str, tables: list[str]) -> str:
        sql = self._ask(GENERATE_SQL.format(schema="\n".join(tables)), question)
        return re.sub(r"```(?:sql)?", "", sql).strip()

    @llmtrace.node("output")
    def output(self, question: str, rows: list[tuple[object, ...]]) -> str:
        return self._ask(OUTPUT, f"{question}\nRows: {json.dumps(rows, ensure_ascii=False)}")

    def _ask(self, system: str, user: str) -> str:
        reply = self.client.chat.completions.create(
            model=self.model,
            messages=[{"role": "system", "content": system}, {"role": "user", "content": user}],
            temperature=0,
        )
        return reply.choices[0].message.content or ""
