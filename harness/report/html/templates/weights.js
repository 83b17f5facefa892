// Ranks a leaderboard again under the reader's weights, by the rules of harness.results. null is no value.

function meanOfPresent(values, weights = values.map(() => 1)) {
  let sum = 0;
  let total = 0;
  values.forEach((value, index) => {
    if (value === null) return;
    sum += value * weights[index];
    total += weights[index];
  });
  return total ? sum / total : null;
}

// 1 for the lowest, with ties averaged, stretched over the whole range where some have no value.
function placesOf(values) {
  const present = values.filter((value) => value !== null);
  const span = values.length - 1;
  return values.map((value) => {
    if (value === null) return null;
    const ahead = present.filter((other) => other < value - 1e-10).length;
    const level = present.filter((other) => Math.abs(other - value) <= 1e-10).length;
    return 1 + (present.length > 1 ? ((ahead + (level - 1) / 2) * span) / (present.length - 1) : span / 2);
  });
}

function meanRanks(ranks, weights) {
  if (ranks.overall) return ranks.overall.map((aspects) => meanOfPresent(aspects, weights));
  const places = ranks.scenarios.map((methods) =>
    placesOf(
      methods.map(([mixing, biology, mergeRank, hasMerged]) => {
        // A procedure that merges gets no credit for its mixing, and mixing alone ranks nothing.
        const merit = hasMerged || biology === null ? biology : meanOfPresent([mixing, biology], weights);
        return merit === null || mergeRank === null ? null : mergeRank * 4 * methods.length + merit;
      }),
    ),
  );
  return ranks.methods.map((_, method) => meanOfPresent(places.map((scenario) => scenario[method])));
}

for (const form of document.querySelectorAll(".weights")) {
  const board = form.closest(".leaderboard");
  const ranks = JSON.parse(board.querySelector("script").textContent);
  const fields = ranks.aspects.map((aspect) => form.elements[aspect]);
  const note = board.querySelector(".reweighted-note");
  const stored = [...board.querySelector("tbody").rows].map((row) => {
    const [place, mean] = row.querySelectorAll(".place, .mean");
    return { row, place, mean, texts: [place.textContent, mean.textContent] };
  });

  const rank = (weights) => {
    const isStored = fields.every((field, index) => weights[index] === Number(field.defaultValue));
    const means = meanRanks(ranks, weights);
    const entries = stored.map((entry) => ({ ...entry, value: means[ranks.methods.indexOf(entry.row.dataset.method)] ?? null }));
    if (!isStored) entries.sort((a, b) => (a.value ?? 1e9) - (b.value ?? 1e9));
    for (const { row, place, mean, texts, value } of entries) {
      const ahead = means.filter((other) => other !== null && other < value - 1e-9).length;
      [place.textContent, mean.textContent] = isStored ? texts : value === null ? ["", "–"] : [ahead + 1, value.toFixed(1)];
      mean.title = value ?? "";
      row.parentElement.append(row);
    }
    board.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    board.classList.toggle("reweighted", !isStored);
    note.hidden = isStored;
    note.querySelector("span").textContent = ranks.aspects.map((aspect, index) => `--weight ${aspect}=${weights[index]}`).join(" ");
  };
  form.addEventListener("input", () => form.checkValidity() && rank(fields.map((field) => field.valueAsNumber)));
  form.addEventListener("reset", () => rank(fields.map((field) => Number(field.defaultValue))));
  form.addEventListener("submit", (event) => event.preventDefault());
}
