-- The time of each presented frame, and how long each queue worked for it.
-- A frame that began before the trace has no frame_ms. Frames are numbered for each device, so
-- they are matched by what follows the first part of a track's name: the process and the device.
with work as (
  select t.name as queue, substr(t.name, instr(t.name, ' · ')) as device,
    cast(extract_arg(s.arg_set_id, 'frame') as int) as frame, sum(s.dur) as busy
  from gpu_slice s join track t on t.id = s.track_id
  where extract_arg(s.arg_set_id, 'description') = 'command_buffer' and frame is not null
  group by queue, frame
), whole as (
  select substr(t.name, instr(t.name, ' · ')) as device,
    extract_arg(s.arg_set_id, 'debug.frame') as frame, max(s.dur) as dur
  from slice s join track t on t.id = s.track_id
  where s.category = 'vulkan.frame' and extract_arg(s.arg_set_id, 'debug.partial') is null
  group by device, frame
)
select queue, frame, busy / 1e6 as gpu_ms, dur / 1e6 as frame_ms
from work left join whole using (device, frame)
order by frame, queue
