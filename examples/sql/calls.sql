-- Where each thread spent its time in Vulkan: waits, presents, compiles and submits.
select p.name as process, p.pid, thread.tid, s.category, s.name as call,
  count(*) as count, sum(s.dur) / 1e6 as total_ms, max(s.dur) / 1e6 as max_ms
from slice s
join thread_track t on t.id = s.track_id
join thread using (utid)
join process p using (upid)
where s.category in ('vulkan.wait', 'vulkan.present', 'vulkan.compile', 'vulkan.submit')
group by utid, s.category, s.name
order by total_ms desc
