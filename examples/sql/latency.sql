-- How long work waited on each queue, from its submit to its start on the GPU.
-- It is long where the CPU runs ahead, or where work waits for a semaphore.
with submit as (
  select submission_id, ts from gpu_slice where name = 'vkQueueSubmit'
), work as (
  select s.submission_id, t.name as queue, min(s.ts) as start
  from gpu_slice s join track t on t.id = s.track_id
  where extract_arg(s.arg_set_id, 'description') = 'command_buffer'
  group by s.submission_id, queue
)
select queue, count(*) as submits,
  min(start - ts) / 1e6 as min_ms, avg(start - ts) / 1e6 as mean_ms, max(start - ts) / 1e6 as max_ms
from work join submit using (submission_id)
group by queue
order by queue
