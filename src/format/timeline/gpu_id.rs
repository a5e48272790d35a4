//! The id under which a GPU appears in traces.

use std::fmt;

use xxhash_rust::xxh64::xxh64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

/// An address is shown as `lspci` prints it.
impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.domain != 0 {
            write!(f, "{:04x}:", self.domain)?;
        }
        write!(
            f,
            "{:02x}:{:02x}.{:x}",
            self.bus, self.device, self.function
        )
    }
}

/// Holds what a driver tells about the GPU that it drives.
#[derive(Clone, Debug, Default)]
pub struct GpuIdentity {
    pub pci: Option<PciAddress>,
    pub uuid: Option<[u8; 16]>,
    pub vendor_id: u32,
    pub device_id: u32,
    pub name: String,
}

impl GpuIdentity {
    /// With a PCI address, this is the id that Mesa's radeonsi gives the same GPU.
    pub fn gpu_id(&self) -> i32 {
        let model = self.device_id;
        let bytes = match (self.pci, self.uuid) {
            (Some(address), _) => {
                let PciAddress {
                    domain,
                    bus,
                    device,
                    function,
                } = address;
                format!("{domain}:{bus}:{device}:{function}:{model}").into_bytes()
            }
            (None, Some(uuid)) => uuid.to_vec(),
            (None, None) => format!("{}:{model}:{}", self.vendor_id, self.name).into_bytes(),
        };
        xxh64(&bytes, 0) as i32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pci_ids_match_the_published_vectors() {
        for (domain, bus, device_id, expected) in [
            (0, 3, 29631, -727763331),
            (0, 10, 29772, 385622755),
            (1, 193, 5567, 871377024),
        ] {
            let pci = PciAddress {
                domain,
                bus,
                device: 0,
                function: 0,
            };
            let identity = GpuIdentity {
                pci: Some(pci),
                uuid: Some([7; 16]),
                device_id,
                ..GpuIdentity::default()
            };
            assert_eq!(identity.gpu_id(), expected);
        }
    }

    #[test]
    fn without_pci_the_uuid_decides_and_then_the_name() {
        let id = |uuid, name: &str| {
            let identity = GpuIdentity {
                uuid,
                name: name.into(),
                ..GpuIdentity::default()
            };
            identity.gpu_id()
        };
        assert_eq!(id(Some([1; 16]), "a"), id(Some([1; 16]), "b"));
        assert_ne!(id(Some([1; 16]), "a"), id(Some([2; 16]), "a"));
        assert_ne!(id(None, "a"), id(None, "b"));
    }
}
