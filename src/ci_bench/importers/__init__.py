"""`import`: stores other tools' results as a run or a history, or judges them."""
