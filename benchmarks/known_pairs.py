"""Both methods on the matching and the differing pair that Prompt Detective's authors published."""

import promptwitness
from benchmarks.common import parser, rows


def main() -> None:
    flags = parser(__doc__).parse_args()
    groups: dict[str, dict[str, list[str]]] = {}
    for row in rows(flags.data / "prompt_detective" / "generations.jsonl"):
        groups.setdefault(row["group"], {}).setdefault(row["instruction"], []).append(row["response"])
    for method, encoder in (("kernel", None), ("kernel", "none"), ("paper", None)):
        for other in ("different_prompt", "same_prompt"):
            result = promptwitness.compare(
                groups["reference"], groups[other], method=method, encoder=encoder, seed=flags.seed
            )
            print(f"{method}, encoder {result.encoder}, {other}: p = {result.p_value:.4f}, {result.verdict}")


if __name__ == "__main__":
    main()
