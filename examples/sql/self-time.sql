-- The stages that took the most time themselves, without the stages inside them.
-- SQL gives every stage the depth 0, so this works the nesting out from the times.
with stage as (
  select s.id, s.ts, s.dur, s.name, t.name as queue, extract_arg(s.arg_set_id, 'description') as kind
  from gpu_slice s join track t on t.id = s.track_id
  where kind != 'frame' and t.name not glob '* labels · *' and s.dur > 0
), edge as (
  select *, ts as at, 1 as step from stage
  union all
  select *, ts + dur, -1 from stage
), nested as (
  select *, sum(step) over in_order as depth, row_number() over in_order as place
  from edge window in_order as (partition by queue order by at, step, dur desc, id)
), part as (
  -- A stage adds its time at its own depth, and takes it from the latest stage one above.
  select queue, depth, place, place as own, dur, kind, name from nested where step = 1
  union all
  select queue, depth - 1, place, null, -dur, null, null from nested where step = 1 and depth > 1
), execution as (
  select queue, max(kind) as kind, max(name) as name, max(dur) as total, sum(dur) as self
  from (select *, max(own) over (partition by queue, depth order by place) as owner from part)
  group by queue, owner
)
select queue, kind, name, count(*) as count, sum(self) / 1e6 as self_ms, sum(total) / 1e6 as total_ms
from execution
group by queue, kind, name
order by self_ms desc, queue, name
limit 50
