/* Taskflow, with edges given by hand. It submits with silent_dependent_async from one of its two
 * workers, which runs tasks whenever the task WINDOW places back is unfinished. Variants:
 *   batch       wait for all tasks after every WINDOW instead
 *   outside     submit from the main thread
 *   one-worker  with `outside`, leave a processor to the main thread
 *   replay      build a graph once and run it many times
 *   large       with `replay`, a graph of LARGE_GRAPH_TASKS
 *   pinned      a processor for each thread */
#include "job.h"

#include <span>
#include <taskflow/taskflow.hpp>

namespace
{

cell *cells; // not captured, so that a body fits inside std::function

auto body(const step *task, uint64_t index)
{
    return [task, index] { task_run(cells, task, index); };
}

struct pinning : tf::WorkerInterface {
    void scheduler_prologue(tf::Worker &) override
    {
        pin_thread();
    }
    void scheduler_epilogue(tf::Worker &, std::exception_ptr) override
    {
    }
};

/* Walks a task's predecessors in the ring, since copying a handle would touch a shared count. */
template <size_t RingSize> class predecessor_iterator
{
    tf::AsyncTask *ring;
    uint64_t index;
    const uint8_t *edge;

  public:
    using iterator_category = std::input_iterator_tag;
    using value_type = tf::AsyncTask;
    using difference_type = ptrdiff_t;
    using pointer = tf::AsyncTask *;
    using reference = tf::AsyncTask &;

    predecessor_iterator(pointer ring, uint64_t index, const uint8_t *edge)
        : ring(ring), index(index), edge(edge)
    {
    }

    /* Before the first task this gives an empty handle, which Taskflow skips. */
    reference operator*() const
    {
        return ring[(index - *edge) % RingSize];
    }
    predecessor_iterator &operator++()
    {
        edge++;
        return *this;
    }
    void operator++(int)
    {
        edge++;
    }
    bool operator==(const predecessor_iterator &other) const
    {
        return edge == other.edge;
    }
};

/* `make_room` gets each task's index, and the task that is about to leave the ring. */
template <size_t RingSize> void submit_all(const job &self, auto &submitter, auto make_room)
{
    std::vector<tf::AsyncTask> ring(RingSize);
    const step *task = self.work.steps;
    for (uint64_t i = 0; i < self.tasks; i++, task = step_after(&self.work, task)) {
        make_room(i, ring[i % RingSize]);
        predecessor_iterator<RingSize> first{ring.data(), i, task->edges};
        predecessor_iterator<RingSize> last{ring.data(), i, task->edges + task->edge_count};
        ring[i % RingSize] = submitter.silent_dependent_async(body(task, i), first, last);
    }
}

void submit_in_batches(const job &self, auto &submitter, auto wait_for_all)
{
    submit_all<2 * PATTERN_WIDTH>(self, submitter, [&](uint64_t index, const tf::AsyncTask &) {
        if (index % WINDOW == 0)
            wait_for_all();
    });
}

void submit_sliding(const job &self, auto &submitter, auto wait_until)
{
    submit_all<WINDOW>(self, submitter, [&](uint64_t, const tf::AsyncTask &oldest) {
        if (!oldest.is_done())
            wait_until([&] { return oldest.is_done(); });
    });
}

void submit_from_outside(job &self, tf::Executor &executor)
{
    job_start(&self);
    if (job_has(&self, "batch"))
        submit_in_batches(self, executor, [&] { executor.wait_for_all(); });
    else
        submit_sliding(self, executor, [](auto done) {
            while (!done())
                std::this_thread::yield();
        });
    executor.wait_for_all();
    job_stop(&self);
}

void submit_from_worker(job &self, tf::Executor &executor)
{
    executor.silent_async([&](tf::Runtime &runtime) {
        job_start(&self);
        if (job_has(&self, "batch"))
            submit_in_batches(self, runtime, [&] { runtime.corun(); });
        else
            submit_sliding(self, runtime, [&](auto done) { executor.corun_until(done); });
        runtime.corun();
        job_stop(&self);
    });
    executor.wait_for_all();
}

void replay(job &self, tf::Executor &executor)
{
    tf::Taskflow graph;
    std::vector<tf::Task> nodes;
    const step *task = self.work.steps;
    for (uint64_t i = 0; i < self.tasks; i++, task = step_after(&self.work, task)) {
        nodes.push_back(graph.emplace(body(task, i)));
        for (uint8_t edge : std::span(task->edges, task->edge_count))
            if (edge <= i)
                nodes[i].succeed(nodes[i - edge]);
    }

    job_start(&self);
    if (job_has(&self, "outside"))
        executor.run_n(graph, self.rounds);
    else
        executor.silent_async([&] {
            for (uint64_t round = 0; round < self.rounds; round++)
                executor.corun(graph);
        });
    executor.wait_for_all();
    job_stop(&self);
}

void run(job &self)
{
    bool pinned = job_has(&self, "pinned");
    size_t workers = job_has(&self, "one-worker") ? 1 : THREADS;
    tf::Executor executor(workers, pinned ? tf::make_worker_interface<pinning>() : nullptr);
    if (pinned && workers < THREADS)
        pin_thread();

    if (job_has(&self, "replay"))
        replay(self, executor);
    else if (job_has(&self, "outside"))
        submit_from_outside(self, executor);
    else
        submit_from_worker(self, executor);
}

} // namespace

int main(int argc, char **argv)
{
    job self = job_parse(argc, argv, "batch outside one-worker replay large pinned");
    job_need_edges(&self);
    cells = self.work.cells;
    try {
        run(self);
    } catch (const std::exception &error) {
        die("Taskflow failed: %s", error.what());
    }
    return job_report(&self);
}
