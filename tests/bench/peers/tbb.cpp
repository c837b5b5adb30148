/* oneTBB's flow graph, with edges given by hand. Variants:
 *   replay       build a graph once and run it many times; required
 *   large        a graph of LARGE_GRAPH_TASKS
 *   lightweight  let a node run inside its predecessor, without a task of its own
 *   pinned       a processor for each thread */
#include "job.h"

#include <deque>
#include <oneapi/tbb.h>
#include <sys/resource.h>

namespace
{

namespace flow = tbb::flow;

/* Lightweight nodes call each other, so a long chain needs a deep stack. */
constexpr size_t stack_size = size_t{120} << 20;

template <typename Node> void replay(job &self)
{
    flow::graph graph;
    flow::broadcast_node<flow::continue_msg> source(graph);
    std::deque<Node> nodes;
    cell *cells = self.work.cells;
    const step *task = self.work.steps;
    for (uint64_t i = 0; i < self.tasks; i++, task = step_after(&self.work, task)) {
        nodes.emplace_back(graph, [=](flow::continue_msg message) noexcept {
            task_run(cells, task, i);
            return message;
        });
        bool is_root = true;
        for (uint32_t k = 0; k < task->edge_count; k++) {
            if (task->edges[k] <= i) {
                flow::make_edge(nodes[i - task->edges[k]], nodes[i]);
                is_root = false;
            }
        }
        if (is_root)
            flow::make_edge(source, nodes[i]);
    }

    job_start(&self);
    for (uint64_t round = 0; round < self.rounds; round++) {
        source.try_put({});
        graph.wait_for_all();
    }
    job_stop(&self);
}

/* oneTBB starts its worker on demand. Two iterations that wait for each other bring it in. */
void start_worker(bool pinned)
{
    std::atomic<int> arrived = 0;
    tbb::parallel_for(0, int{THREADS}, [&](int) {
        arrived++;
        for (double limit = wall_seconds() + 5; arrived < THREADS; std::this_thread::yield())
            if (wall_seconds() > limit)
                die("oneTBB did not start a second thread");
        if (pinned)
            pin_thread();
    });
}

} // namespace

int main(int argc, char **argv)
{
    job self = job_parse(argc, argv, "replay large lightweight pinned");
    job_need_edges(&self);
    if (!job_has(&self, "replay"))
        die("a flow graph needs the variant 'replay'");
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism, THREADS);
    tbb::global_control stacks(tbb::global_control::thread_stack_size, stack_size);
    rlimit limit{};
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < stack_size) {
        limit.rlim_cur = std::min<rlim_t>(stack_size, limit.rlim_max);
        setrlimit(RLIMIT_STACK, &limit);
    }
    start_worker(job_has(&self, "pinned"));
    if (job_has(&self, "lightweight"))
        replay<flow::continue_node<flow::continue_msg, flow::lightweight>>(self);
    else
        replay<flow::continue_node<flow::continue_msg>>(self);
    return job_report(&self);
}
