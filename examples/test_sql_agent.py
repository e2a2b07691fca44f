def test_top_customer(agent, llmtrace):
    answer = agent.answer("Which customer brings the most revenue?")
    assert list(llmtrace.nodes) == ["schema_linking", "generate_sql", "execute_sql", "output"]
    assert "orders" in llmtrace.nodes["generate_sql"].output_content
    assert "revenue" in answer.lower()


def test_customer_count(agent):
    assert "客户" in agent.answer("我们有多少位客户？")
