//! HSA's agents: which are GPUs, what to call them, and which way a copy goes between them.

use std::collections::BTreeMap;

use crate::session::{Api, COPY, COPY_RECT, Call, Packet, Session};
use crate::syntax;

#[derive(Default)]
struct Gpu {
    name: String,
    index: Option<u64>,
}

/// Each GPU's name, by its handle. Every other agent counts as the host.
pub struct Agents(BTreeMap<u64, String>);

/// This is what a copy's arguments tell, if the file has them.
pub struct Transfer<'a> {
    pub gpu: &'a str,
    pub bytes: Option<u64>,
    pub direction: Option<&'static str>,
}

pub const TO_DEVICE: &str = "host to device";
pub const TO_HOST: &str = "device to host";
pub const ON_DEVICE: &str = "device to device";
const ON_HOST: &str = "host to host";

impl Agents {
    pub fn of(session: &Session) -> Self {
        let mut gpus = BTreeMap::<u64, Gpu>::new();
        let mut note = |handle, name: &str, index| {
            let gpu = gpus.entry(handle).or_default();
            gpu.index = gpu.index.or(index);
            if gpu.name.is_empty() {
                gpu.name = name.into();
            }
        };
        for packet in session
            .packets
            .iter()
            .filter(|packet| packet.dispatch.is_some())
        {
            note(handle_of(packet), &packet.agent_name, packet.agent_index);
        }
        for call in session.calls(Api::Hsa) {
            // The agents' places among the arguments, and whether the call shows them to be GPUs.
            let (places, are_gpus): (&[_], _) = match &*call.name {
                COPY => (&[1, 3], false),
                COPY_RECT => (&[5], true),
                "hsa_agent_get_info" => (&[0], call.arguments().contains("HSA_DEVICE_TYPE_GPU")),
                _ => continue,
            };
            let arguments: Vec<_> = syntax::arguments(call.arguments()).collect();
            for (handle, name) in places
                .iter()
                .filter_map(|&index| agent(arguments.get(index)?))
            {
                if are_gpus || name.is_some_and(|name| name.starts_with("gfx")) {
                    note(handle, name.unwrap_or_default(), None);
                }
            }
        }

        // Cards of one model are numbered, since handles differ from run to run.
        let mut models = BTreeMap::<_, Vec<_>>::new();
        for (&handle, gpu) in &gpus {
            let model = if gpu.name.is_empty() {
                "GPU"
            } else {
                &gpu.name
            };
            models.entry(model).or_default().push((gpu.index, handle));
        }
        let mut names = BTreeMap::new();
        for (model, mut cards) in models {
            cards.sort_by_key(|&(index, handle)| (index.is_none(), index, handle));
            names.extend(
                cards
                    .iter()
                    .enumerate()
                    .map(|(nth, card)| match cards.len() {
                        1 => (card.1, model.to_owned()),
                        _ => (card.1, format!("{model} #{nth}")),
                    }),
            );
        }
        Self(names)
    }

    pub fn name(&self, handle: Option<u64>) -> &str {
        let name = handle.and_then(|handle| self.0.get(&handle));
        name.map_or("unknown agent", String::as_str)
    }

    pub fn transfer(&self, call: &Call) -> Transfer<'_> {
        let arguments: Vec<_> = syntax::arguments(call.arguments()).collect();
        let argument = |place: usize| arguments.get(place).copied().unwrap_or_default();
        let gpu =
            |place| Some(agent(argument(place))?.0).filter(|handle| self.0.contains_key(handle));
        if &*call.name == COPY_RECT {
            let product = |size: u64, side| size.checked_mul(syntax::integer(side)?);
            return Transfer {
                gpu: self.name(gpu(5)),
                bytes: syntax::members(argument(4))
                    .and_then(|mut sides| sides.try_fold(1, product)),
                direction: match argument(6) {
                    "hsaHostToHost" | "0" => Some(ON_HOST),
                    "hsaHostToDevice" | "1" => Some(TO_DEVICE),
                    "hsaDeviceToHost" | "2" => Some(TO_HOST),
                    "hsaDeviceToDevice" | "3" => Some(ON_DEVICE),
                    _ => None,
                },
            };
        }
        let (to, from) = (gpu(1), gpu(3));
        Transfer {
            gpu: self.name(to.or(from)),
            bytes: syntax::integer(argument(4)),
            direction: match (from, to) {
                (None, Some(_)) => Some(TO_DEVICE),
                (Some(_), None) => Some(TO_HOST),
                (Some(_), Some(_)) => Some(ON_DEVICE),
                (None, None) => None,
            },
        }
    }
}

fn agent(argument: &str) -> Option<(u64, Option<&str>)> {
    syntax::agent(argument.strip_prefix('{')?.strip_suffix('}')?)
}

pub fn handle_of(packet: &Packet) -> u64 {
    syntax::agent(&packet.agent).map_or(0, |agent| agent.0)
}
