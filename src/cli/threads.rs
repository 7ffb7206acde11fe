//! Starts the command's pool of threads.

use std::num::NonZeroUsize;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

use sheaf::Error;

/// Code may recurse as deep as input may nest.
const STACK_BYTES: usize = 8 << 20;

/// Starts a pool of `count` threads, of which this one is the first. It lasts to the end.
pub fn start(count: usize) -> Result<(), Error> {
    let elsewhere = Processors::others().filter(|it| count > 1 && it.len() + 1 >= count);
    let spawn = |worker: rayon::ThreadBuilder| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = builder.spawn(|| worker.run())?;
        if let Some(processors) = &elsewhere {
            processors.confine(&thread);
        }
        Ok(())
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count);
    // Unlike the global pool, this one does not wait for its threads.
    let started = pool.use_current_thread().spawn_handler(spawn).build();
    std::mem::forget(
        started.map_err(|error| Error::new(format_args!("cannot start threads: {error}")))?,
    );
    Ok(())
}

/// One thread for each core, or as many as make can spare. The job slots go back to make when they
/// are dropped.
pub fn claim() -> (usize, Vec<jobserver::Acquired>) {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    // SAFETY: no file is open yet that could be mistaken for make's descriptors.
    let make = unsafe { jobserver::Client::from_env_ext(true) };
    make.client.map_or((cores, Vec::new()), |make| {
        let free = std::iter::from_fn(|| make.try_acquire().ok().flatten());
        let slots = Vec::from_iter(free.take(cores - 1));
        (1 + slots.len(), slots)
    })
}

/// Where workers may run. In a virtual machine the kernel takes an idle processor for a busy one, and
/// queues a waking worker behind the thread that woke it, for up to a third of a short run.
struct Processors(libc::cpu_set_t);

impl Processors {
    /// All that this thread may use, but for the one that it is on.
    fn others() -> Option<Self> {
        // SAFETY: a set is plain bits, its size is given with it, and `CPU_CLR` checks its index.
        unsafe {
            let mut set = std::mem::zeroed();
            (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then_some(())?;
            libc::CPU_CLR(usize::try_from(libc::sched_getcpu()).ok()?, &mut set);
            Some(Self(set))
        }
    }

    fn len(&self) -> usize {
        // SAFETY: it only reads the set.
        unsafe { libc::CPU_COUNT(&self.0) as usize }
    }

    /// A failure costs only time.
    fn confine(&self, thread: &JoinHandle<()>) {
        // SAFETY: the handle keeps the thread's id valid, and the size is that of the set.
        unsafe {
            libc::pthread_setaffinity_np(thread.as_pthread_t(), size_of_val(&self.0), &self.0)
        };
    }
}
