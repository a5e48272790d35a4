-- The longest times for which a queue had nothing running, and the command buffer that ended each.
-- unsubmitted_ms is the part before that buffer's submit: there, the program was late.
with submit as (
  select submission_id, ts as submitted from gpu_slice where name = 'vkQueueSubmit'
), buffer as (
  select t.name as queue, s.name, s.ts, s.submission_id,
    max(s.ts + s.dur) over (
      partition by t.name order by s.ts, s.id rows between unbounded preceding and 1 preceding
    ) as idle_from
  from gpu_slice s join track t on t.id = s.track_id
  where extract_arg(s.arg_set_id, 'description') = 'command_buffer'
)
select queue, idle_from as ts, (buffer.ts - idle_from) / 1e6 as idle_ms,
  max(submitted - idle_from, 0) / 1e6 as unsubmitted_ms, name as next
from buffer left join submit using (submission_id)
where buffer.ts > idle_from
order by idle_ms desc, idle_from
limit 20
