"""Why a case is slower: from the profiles of both sides to one sentence."""
