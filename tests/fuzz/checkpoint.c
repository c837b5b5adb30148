/* A checkpoint of `train`, whose checksum is put right. */
#include "train/checkpoint.h"

#include "target.h"

#define CHECKSUM_SIZE 32

static void seal(char *bytes, size_t size)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)bytes, (gssize)(size - CHECKSUM_SIZE));
    g_checksum_get_digest(checksum, (guint8 *)bytes + size - CHECKSUM_SIZE,
                          &(gsize){CHECKSUM_SIZE});
}

/* Restoring copies these, without looking at their sizes. */
static void check_tensors(const hd_gguf *file, const recipe *plan, size_t steps)
{
    static const char *const names[] = {"weights", "first_moment", "second_moment", "outer_weights",
                                        "outer_momentum"};
    model network;
    model_create(&network, plan);
    for (size_t i = 0; i < held_count(plan) - WEIGHTS; i++) {
        const hd_gguf_tensor *tensor = hd_gguf_find_tensor(file, names[i]);
        promise(tensor && tensor->size == network.length * sizeof(float),
                "each vector is as long as the model");
    }
    model_free(&network);
    promise(hd_gguf_find_tensor(file, "losses")->size == steps * sizeof(float),
            "there is a loss for each step");
}

static void check_recipe(const hd_gguf *file, const recipe *plan)
{
    for (size_t i = 0; i < INGREDIENT_COUNT; i++) {
        g_autofree char *key = g_strconcat("train.", ingredients[i].key, NULL);
        double written = 0;
        promise(hd_gguf_get_real(file, key, &written) == HD_OK && written == recipe_get(plan, i),
                "the run goes on with the recipe that the file has");
    }
}

void fuzz_checkpoint(char *bytes, size_t size)
{
    if (size >= CHECKSUM_SIZE)
        seal(bytes, size);
    /* The SHA-256 of the text that run.sh trains on: "abc". */
    const corpus data = {.source.name = "the text",
                         .digest =
                             "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"};
    recipe plan = usual_recipe;
    hd_gguf *file = NULL;
    size_t steps = 0;
    const char *path = as_file(bytes, size);
    outcome result = checkpoint_open(path, &data, 1, &plan, &file, &steps);
    promise(result == FINE || (result == BAD_INPUT && strstr(messages(), path)),
            "a refusal names the file, and gives status 2");
    if (result == FINE && recipe_complete(&plan, 1) == FINE) {
        check_recipe(file, &plan);
        check_tensors(file, &plan, steps);
    }
    hd_gguf_close(file);
}
