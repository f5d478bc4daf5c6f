// Lists the page's tools or, given the list that was approved, calls one of them.
// A tool's object holds a window, so it cannot leave the page between the two.
async ({ approved, name, args }) => {
  const context = document.modelContext;
  if (!context?.getTools) return { unsupported: true };
  const tools = (await context.getTools()).filter((tool) => tool.origin === location.origin);
  const list = JSON.stringify(tools.map(({ name, title, description, inputSchema, annotations }) => ({
    name, title, description, annotations,
    inputSchema: typeof inputSchema === 'string' && inputSchema ? JSON.parse(inputSchema) : inputSchema,
  })));
  const input = JSON.parse(args || '{}');
  if (!approved) return { list, args: JSON.stringify(input) };
  if (list !== approved) return { changed: true };
  try {
    return { result: (await context.executeTool(tools.find((tool) => tool.name === name), input)) ?? 'null' };
  } catch (error) {
    return { thrown: String(error) };
  }
}
