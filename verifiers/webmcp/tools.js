// Lists the tools of a page or of a frame at an origin or, given the list that was approved, calls one of them.
// A tool's object holds a window, so it cannot leave the page between the two.
async ({ origin, approved, name, args }) => {
  const context = document.modelContext;
  if (!context?.getTools) return { unsupported: true };
  // A frame may have gone elsewhere since it was chosen.
  const tools = (await context.getTools()).filter((tool) => tool.origin === (origin || location.origin));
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
