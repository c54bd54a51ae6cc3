//! Allocations, as the driver sees them.

use offload_simulator::memory::{Extent, JUNK, Memory, MemoryError, Owner};

const GPU: Owner = Owner::Gpu(0);

#[test]
fn a_huge_allocation_is_junk_around_what_is_written() {
    let memory = Memory::default();
    let start = memory.allocate(GPU, 1 << 30).unwrap();
    assert_eq!(start % 512, 256);
    let data: Vec<u8> = (0..10_000).map(|index| (index % 100) as u8).collect();
    memory.write(start + (1 << 29), &data).unwrap();
    let mut found = vec![0; 30_000];
    memory.read(start + (1 << 29) - 10_000, &mut found).unwrap();
    assert!(found == [vec![JUNK; 10_000], data, vec![JUNK; 10_000]].concat());
}

#[test]
fn ranges_and_frees_are_checked() {
    let memory = Memory::default();
    let start = memory.allocate(GPU, 100).unwrap();
    let extent = Extent { start, size: 100, owner: GPU };
    assert_eq!(memory.find(start + 1, 99), Ok(extent));
    assert_eq!(memory.write(start + 99, &[0; 2]), Err(MemoryError::OutOfBounds(extent)));
    assert_eq!(memory.find(8, 1), Err(MemoryError::Unknown));
    assert_eq!(memory.free(Owner::Gpu(1), start), Err(MemoryError::NotAllocated));
    assert_eq!(memory.free(GPU, start + 1), Err(MemoryError::NotAllocated));
    assert_eq!((memory.used(GPU), memory.used(Owner::Host)), (100, 0));
    assert_eq!(memory.free(GPU, start), Ok(()));
    assert_eq!(memory.free(GPU, start), Err(MemoryError::NotAllocated));
    assert_eq!(memory.fill(start, 0, 1), Err(MemoryError::Freed));
    assert_eq!(memory.live_bytes(), 0);
}

#[test]
fn a_write_to_freed_pinned_memory_is_found() {
    for (write, expected) in [(false, Ok(())), (true, Err(MemoryError::WrittenAfterFree))] {
        let memory = Memory::default();
        let start = memory.allocate(Owner::Host, 100).unwrap();
        memory.free(Owner::Host, start).unwrap();
        if write {
            // SAFETY: the quarantine still holds it.
            unsafe { *std::ptr::with_exposed_provenance_mut::<u8>(start as usize + 99) = 0 };
        }
        assert_eq!(memory.release_freed(), expected);
    }
}
