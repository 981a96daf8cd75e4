import torch


def collate(examples, vocabulary, settings):
    longest = max(len(words) for words in examples)
    rows = [encode(words, vocabulary, settings, longest) for words in examples]
    return torch.tensor(rows)


def encode(words, vocabulary, settings, length):
    ids = [vocabulary.get(word, settings["unknown"]) for word in words]
    return ids + [settings["padding"]] * (length - len(ids))
