// The viewer's host for an exported file, with no server. Each trace is stored as a patch to the one before.
/** @param {Store} store @param {SavedSet} saved @returns {FileHost} */
export function savedSetHost(store, { patches, chains, branches }) {
  const upTo = (member) => patches.slice(0, member + 1);

  function showMember(member) {
    const shown = { splices: [], values: { shown: store.revision + 1 } };
    store.apply({ id: "saved", base: null, revision: store.revision + 1, patches: [...upTo(member), shown] });
  }

  /** @returns {Column} */
  function columnOf(member) {
    /** @type {any} */ const column = { pieces: [] };
    for (const { splices, values } of upTo(member)) {
      Object.assign(column, values.column);
      for (const [name, first, rows] of splices)
        if (name === "pieces") column.pieces = column.pieces.slice(0, first).concat(rows);
    }
    return column;
  }

  /** @param {Column} column @returns {Parting} */
  function partingOf(left, right, column) {
    const [order, partings] = chains.find(([held]) => held.includes(left) && held.includes(right)) ?? [[], []];
    const [from, to] = [order.indexOf(left), order.indexOf(right)].sort((a, b) => a - b);
    const between = partings.slice(from, to);
    if (!between.length) return [column.tokens, column.characters];
    return between.reduce((least, each) => ((each[0] ?? each[1]) < (least[0] ?? least[1]) ? each : least));
  }

  return {
    showMember,
    details: async (index) => store.list("details")[index],
    openPoint: (token) => showMember(branches[store.values.member ?? 0][token]),
    async sideBySide(left, right) {
      const columns = [columnOf(left), columnOf(right)];
      return { parting: partingOf(left, right, columns[0]), columns };
    },
  };
}
