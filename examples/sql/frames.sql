-- The time of each presented frame, and how long each queue worked for it.
-- A frame that began before the trace has no frame_ms.
with numbered as (
  select s.dur, s.context_id as device, t.name as track,
    extract_arg(s.arg_set_id, 'description') as kind,
    cast(extract_arg(s.arg_set_id, 'frame') as int) as frame,
    extract_arg(s.arg_set_id, 'partial') as partial
  from gpu_slice s join track t on t.id = s.track_id
  where frame is not null
), work as (
  select device, frame, track as queue, sum(dur) as busy
  from numbered where kind = 'command_buffer' group by device, frame, track
), whole as (
  select device, frame, max(dur) as dur
  from numbered where kind = 'frame' and partial is null group by device, frame
)
select queue, frame, busy / 1e6 as gpu_ms, dur / 1e6 as frame_ms
from work left join whole using (device, frame)
order by frame, queue
