-- What the trace lacks, and why: Stagelight's accounts, and Perfetto's own losses and errors.
-- No rows means that nothing is known to be missing.
select p.name as process, p.pid, substr(t.name, 12) as what, cast(max(c.value) as int) as count
from counter c
join process_counter_track t on t.id = c.track_id
join process p using (upid)
where t.name glob 'stagelight *: *' or t.name glob 'stagelight events lost*'
group by t.id
having count > 0
union all
select 'Perfetto', null, name, value from stats
where value > 0 and (severity != 'info' or name = 'tokenizer_skipped_packets')
order by count desc, pid
