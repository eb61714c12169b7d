"""From indexed sources to the list of items.

The workflow calls `sampling.sample_images`, `splitting.split_images` and `planning.plan_items` in turn.
`plan_items` divides each domain into partitions, and fills each with pairs:

1. `allocation` asks `quotas` for slots: an error type and a target IoU for each incorrect item.
2. `selection` fills one slot, relaxing constraints until `matching` finds a match.
3. `matching` takes objects from the `pool`, corrupts them with `proposals` and `labels`, and ranks the
   possible controls (correct items) by `objective`.
4. `distractors` sets the options, `identity` the ids, and `exclusion` applies `exclude`.

`completeness` and `real` do steps 1 to 3 for box sets and for real errors. A *name* is a class name as a
judge sees it, and a *parent* is the dataset that `extend` names. `docs/glossary.md` has the other terms.
"""
