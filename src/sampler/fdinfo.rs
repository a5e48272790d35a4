//! The process's own use of a card, which the kernel tells for each descriptor of a DRM client.

use std::fs;
use std::path::Path;

use rustc_hash::FxHashMap;
use stagelight_format::counters::sensors::Sensor;

use crate::card::Card;
use crate::kept_file::KeptFile;
use crate::poller::{Reading, Source};

/// A driver opens one or two clients for each device, and the rest would only use up descriptors.
const MOST_CLIENTS: usize = 8;
/// amdgpu, xe and i915 name the card's own memory so. amdgpu had the last name before Linux 6.13.
const VRAM_KEYS: [&str; 4] = [
    "resident-vram",
    "resident-vram0",
    "resident-local0",
    "memory-vram",
];

pub fn source(card: &Card) -> Box<dyn Source> {
    let mut files = Vec::new();
    let entries: Vec<_> = card
        .fdinfo
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    for entry in entries {
        // Asking about any other kind of descriptor could take long, or wake another device.
        let link = fs::read_link(card.fdinfo.join("../fd").join(entry.file_name()));
        if link.is_ok_and(|target| is_node_of(card, &target)) && files.len() < MOST_CLIENTS {
            files.extend(KeptFile::open(&entry.path()));
        }
    }
    Box::new(Clients {
        address: card.address.clone(),
        files,
        last: None,
    })
}

fn is_node_of(card: &Card, target: &Path) -> bool {
    let node = target.strip_prefix("/dev/dri");
    node.is_ok_and(|node| card.device.join("drm").join(node).exists())
}

struct Clients {
    address: String,
    files: Vec<KeptFile>,
    /// The last poll found these running totals.
    last: Option<FxHashMap<EngineOfClient, Engine>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct EngineOfClient {
    engine: String,
    client: u64,
}

/// Both totals are in nanoseconds, or both are in cycles.
#[derive(Clone, Copy)]
struct Engine {
    busy: u64,
    elapsed: u64,
    /// So many engines of this kind work side by side.
    capacity: u64,
}

/// Holds the lines `drm-KEY: VALUE` of one descriptor.
struct Fields<'a>(FxHashMap<&'a str, &'a str>);

impl<'a> Fields<'a> {
    fn parse(text: &'a str) -> Self {
        let pairs = text
            .lines()
            .filter_map(|line| line.strip_prefix("drm-")?.split_once(':'));
        Self(pairs.map(|(key, value)| (key, value.trim())).collect())
    }

    /// Reads a count, a time in nanoseconds or a size in bytes.
    fn number(&self, key: &str) -> Option<u64> {
        let mut words = self.0.get(key)?.split_whitespace();
        let number: u64 = words.next()?.parse().ok()?;
        number.checked_mul(match words.next() {
            None | Some("ns") => 1,
            Some("KiB") => 1 << 10,
            Some("MiB") => 1 << 20,
            Some(_) => return None,
        })
    }

    fn engines(&self, now: u64) -> impl Iterator<Item = (&'a str, Engine)> {
        self.0.keys().filter_map(move |&key| {
            let (name, elapsed) = match (key.strip_prefix("engine-"), key.strip_prefix("cycles-")) {
                (Some(name), _) if !name.starts_with("capacity-") => (name, now),
                (_, Some(name)) => (name, self.number(&format!("total-cycles-{name}"))?),
                _ => return None,
            };
            let capacity = self
                .number(&format!("engine-capacity-{name}"))
                .unwrap_or(1)
                .max(1);
            Some((
                name,
                Engine {
                    busy: self.number(key)?,
                    elapsed,
                    capacity,
                },
            ))
        })
    }
}

impl Clients {
    /// Returns the percentage of the busiest kind of engine, over all clients.
    fn busiest(&mut self, engines: FxHashMap<EngineOfClient, Engine>) -> Option<f64> {
        let mut shares = FxHashMap::<&str, f64>::default();
        for (key, engine) in &engines {
            let last = self.last.as_ref().and_then(|last| last.get(key));
            if let Some(last) = last.filter(|last| last.elapsed < engine.elapsed) {
                let busy = engine.busy.saturating_sub(last.busy) as f64 / engine.capacity as f64;
                *shares.entry(&key.engine).or_default() +=
                    busy / (engine.elapsed - last.elapsed) as f64;
            }
        }
        let busiest = shares.into_values().reduce(f64::max);
        self.last = Some(engines);
        busiest.map(|share| share.min(1.0) * 100.0)
    }
}

impl Source for Clients {
    fn read(&mut self, now: u64, readings: &mut Vec<Reading>) {
        let (mut engines, mut vram) = (FxHashMap::default(), FxHashMap::default());
        for text in self.files.iter().filter_map(|file| file.text().ok()) {
            let fields = Fields::parse(&text);
            // Descriptors that were duplicated stand for one client.
            let client = fields.number("client-id");
            let Some(client) = client.filter(|_| fields.0.get("pdev") == Some(&&*self.address))
            else {
                continue;
            };
            for (name, engine) in fields.engines(now) {
                engines.insert(
                    EngineOfClient {
                        engine: name.into(),
                        client,
                    },
                    engine,
                );
            }
            vram.extend(
                VRAM_KEYS
                    .iter()
                    .find_map(|key| fields.number(key))
                    .map(|bytes| (client, bytes)),
            );
        }
        let lacks = |what| Err(format!("the process's fdinfo tells no {what} on this card"));
        if engines.is_empty() {
            readings.push((Sensor::ProcessBusy, lacks("engine's time")));
        }
        readings.extend(
            self.busiest(engines)
                .map(|percent| (Sensor::ProcessBusy, Ok(percent))),
        );
        let bytes = vram
            .into_values()
            .map(|bytes| bytes as f64)
            .reduce(|sum, bytes| sum + bytes);
        readings.push((
            Sensor::ProcessVram,
            bytes.map_or_else(|| lacks("memory"), Ok),
        ));
    }

    fn pause(&mut self) {
        self.last = None;
    }
}
