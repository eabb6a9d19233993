/* Which cell of a clustered layout each row belongs to. */
#pragma once

#include "layout/key_cuts.h"
#include "writer/inputs.h"
#include "writer/rewrite.h"

typedef struct CellMap CellMap;

/* Reads the inputs' key columns, and cuts a sample of them into the shape's cells. The same inputs give the same map.
 */
MUST_CHECK Status cells_build(const CellMap **out, const FileJob *job, const Inputs *inputs, const RewriteTask *task,
                              FileShape shape, Arena *arena, Error *error);
/* Gives `pages` the scales and queries by which the cells are to be cut on. They last as long as the map. */
void cells_guide_pages(const CellMap *map, PageLayout *pages);
/* The cell of each row of a batch of the data columns of `inputs`, which needn't be those that were sampled. The result
 * is in the batch's arena. Any thread may call it.
 */
MUST_CHECK Status cells_locate(const CellMap *map, const Inputs *inputs, const SourceBatch *batch, uint32_t **out,
                               Error *error);
